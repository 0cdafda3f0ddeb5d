from dataclasses import dataclass
from unittest.mock import Mock

import numpy as np
import pytest

from fastfm.core.arrays import FloatArray
from fastfm.core.errors import ScanError
from fastfm.execution import store as store_module
from fastfm.execution.pools import RunError
from fastfm.execution.store import Slot, Store


@dataclass(frozen=True)
class Value:
    numbers: FloatArray


def test_work_is_done_once_for_each_content_option_and_version(tmp_path, monkeypatch):
    compute = Mock(return_value=Value(np.arange(3.0)))
    for inputs in [(Value(np.zeros(2)), True), (Value(np.zeros(2)), True), (Value(np.ones(2)), True)]:
        assert Store(tmp_path).slot(*inputs).fill(Value, compute).numbers.tolist() == [0, 1, 2]
    assert compute.call_count == 2
    Store(tmp_path).slot(Value(np.ones(2)), False).fill(Value, compute)
    monkeypatch.setattr(store_module, "code_digest", lambda: "another version")
    Store(tmp_path).slot(Value(np.ones(2)), False).fill(Value, compute)
    assert compute.call_count == 4


@pytest.mark.parametrize(("error", "tries"), [(ScanError("no face"), 1), (MemoryError("no face"), 2)])
def test_only_the_scans_own_failure_is_remembered(tmp_path, error, tries):
    compute = Mock(side_effect=error)
    for _ in range(2):
        with pytest.raises(type(error), match="no face"):
            Store(tmp_path).slot("a").fill(Value, compute)
    assert compute.call_count == tries


@pytest.mark.parametrize("damage", [lambda data: data[:-40], lambda data: data[:500] + b"?" + data[501:]])
def test_damaged_work_is_done_again(tmp_path, damage):
    slot = Store(tmp_path).slot("a")
    slot.put(Value(np.zeros(100)))
    slot.path.write_bytes(damage(slot.path.read_bytes()))
    assert slot.fill(Value, lambda: Value(np.ones(1))).numbers == slot.find(Value).numbers == [1]


def test_pruning_keeps_what_the_run_asked_for(tmp_path):
    for name, outcome in {"a": Value(np.zeros(1)), "b": ScanError("no face"), "c": Value(np.zeros(1))}.items():
        Store(tmp_path).slot(name).put(outcome)
    store = Store(tmp_path)
    kept = [store.slot("a"), store.slot("b")]
    store.prune()
    assert len(list(tmp_path.iterdir())) == 2
    assert all(slot.find(Value) for slot in kept)


def test_a_worker_that_cannot_see_the_store_ends_the_run(tmp_path):
    with pytest.raises(RunError, match="cannot see"):
        Slot(tmp_path / "unmounted" / "a.npy").find(Value)
