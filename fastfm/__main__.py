"""`python -m fastfm` is the `fastfm` command."""

from fastfm.cli.main import main

if __name__ == "__main__":
    main()
