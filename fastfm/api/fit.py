"""The verb `fit`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

from fastfm.api.calls import ExecutorLike, choose_mapper
from fastfm.api.fit_files import write_fits
from fastfm.api.results import FailedScan
from fastfm.api.runs import Origin, Run
from fastfm.api.stored import ModelLike, as_model, paths_among
from fastfm.core.errors import FastfmError, InputError
from fastfm.core.mapper import map_serially
from fastfm.core.records import record
from fastfm.core.threads import one_thread
from fastfm.core.verdict import Status, tally
from fastfm.execution.pools import Progress
from fastfm.io.files import PathLike
from fastfm.morphable.face_model import FaceModel
from fastfm.photos import fitting
from fastfm.photos.fitting import Distance
from fastfm.photos.reconstruction import Reconstruction
from fastfm.photos.views import Points
from fastfm.pipeline.photo_sets import PhotoSet, gather_photo_sets, photo_set_of

PhotosLike = Mapping[str, Mapping[str, Points]] | Iterable[PathLike] | PathLike
DistancesLike = Mapping[str, Distance] | Distance | PathLike | None


@record
class PhotoFit(Reconstruction):
    """A face from photographs, in the model's frame. Its lengths are the subject's millimetres only if `sized`.

    Attributes
    ----------
    id : str
    status : {"ok", "review"}
    reason : str
    mesh : Mesh
    landmarks : Landmarks
        On the mesh: `given` where a photograph showed one, else `inferred`.
    uncertainty : (n,) array
        The true surface passes this near each vertex 95 times in 100.
    learned : float
        The share of the mean face's error that the fit is expected to have removed. Under 0.1 it is `review`.
    coefficients : (k,) array
        In standard deviations.
    views : dict
        By name, each with its `camera`, its `error` in pixels, its `wrong` points, and its thinned
        `outline` with `outline_used`.
    reprojection_error : float
        In pixels.
    sized : bool
        Whether a known distance set the size.

    See Also
    --------
    fit_photos : Makes one, and has an example.
    """

    id: str
    _subject: PhotoSet
    _origin: Origin

    @property
    def status(self) -> Status:
        return self.verdict.status

    @property
    def reason(self) -> str:
        return self.verdict.reason

    def write(self, folder: PathLike) -> Run:
        """Write what `fastfm fit` would for this subject alone."""
        return PhotoFits([self], self._origin).write(folder)


class PhotoFits(list[PhotoFit | FailedScan]):
    """A list with a `PhotoFit`, or a `FailedScan`, for each subject.

    See Also
    --------
    fit_photos_all : Makes one, and has an example.
    """

    def __init__(self, fits: Iterable[PhotoFit | FailedScan], origin: Origin) -> None:
        super().__init__(fits)
        self._origin = origin

    def __repr__(self) -> str:
        return f"PhotoFits({tally(fit.status for fit in self)})"

    def write(self, folder: PathLike) -> Run:
        """Write the meshes, tables and report that `fastfm fit` would."""
        subjects = [fit._subject if isinstance(fit, PhotoFit) else PhotoSet(fit.id, ()) for fit in self]
        fits = {fit.id: fit for fit in self}

        def fitted(subject: PhotoSet) -> PhotoFit:
            if isinstance(fit := fits[subject.id], FailedScan):
                raise fit.error
            return fit

        return write_fits(folder, self._origin, subjects, fitted, map_serially)


def fit_photos(
    model: ModelLike, views: Mapping[str, Points], *, variance: float | None = None, distance: Distance | None = None
) -> PhotoFit:
    """Fit one face, and a camera for each view, to the points in a subject's photographs.

    Parameters
    ----------
    model : FaceModel, Build or path
    views : mapping
        From any name to that photograph's points in pixels, y down: a mapping from labels to (x, y),
        or a detector's points, shape (68, 2). The label ``"outline"`` maps to any number of unordered
        points, (m, 2), where the face meets the background.
    variance : float, optional
        Use nothing but the modes that hold this percentage of the model's variance (95 in the paper).
    distance : (label, label, mm), optional
        A known distance, which sets the size. Photographs show none.

    Returns
    -------
    PhotoFit

    Raises
    ------
    InputError, ScanError
        The points are too few, or fit no face.

    Examples
    --------
    >>> import fastfm
    >>> views = {side: fastfm.read_points_2d(f"data_samples/photos/s0000_{side}.csv") for side in ("front", "left")}
    >>> fit = fastfm.fit_photos(fastfm.build_model("data_samples/scans"), views, distance=("ex_l", "ex_r", 70))
    >>> fit.status, fit.sized
    ('ok', True)
    """
    subject = replace(photo_set_of("face", views), distance=distance)
    with one_thread():
        return _fit(_face_model(model), _origin(model, variance, distance), subject)


def fit_photos_all(
    model: ModelLike,
    photos: PhotosLike,
    *,
    variance: float | None = None,
    distances: DistancesLike = None,
    jobs: int | None = None,
    executor: ExecutorLike = None,
    progress: Progress | None = None,
) -> PhotoFits:
    """Fit a face for each of many subjects, and go on past those that fail.

    Parameters
    ----------
    model, variance
        As in `fit_photos`.
    photos : path, iterable of paths, or mapping from IDs to views
        Files named ``ID_VIEW.csv`` or ``ID_VIEW.pts``, or folders of them.
    distances : mapping from IDs to (label, label, mm), or path, optional
        Known distances. A path is a table of ``id,from,to,mm``. One subject may have a bare tuple.
    jobs, executor, progress
        As in `find_landmarks_all`.

    Returns
    -------
    PhotoFits

    Examples
    --------
    >>> import fastfm
    >>> fits = fastfm.fit_photos_all(fastfm.build_model("data_samples/scans"), "data_samples/photos")
    >>> fits, (fits.write("fits").folder / "s0000.ply").exists()
    (PhotoFits(12 ok), True)
    """
    subjects, origin = gather_photo_sets(photos, distances), _origin(model, variance, distances)
    fits = choose_mapper(jobs, executor, progress)(partial(_fit, _face_model(model), origin), subjects, "fitting")
    pairs = zip(subjects, fits, strict=True)
    return PhotoFits((FailedScan(s.id, fit) if isinstance(fit, FastfmError) else fit for s, fit in pairs), origin)


def fit_to_folder(
    model: ModelLike,
    photos: PhotosLike,
    folder: PathLike,
    *,
    variance: float | None = None,
    distances: DistancesLike = None,
    jobs: int | None = None,
    executor: ExecutorLike = None,
    progress: Progress | None = None,
) -> Run:
    """Do what `fastfm fit` does: stream any number of subjects into a folder.

    Parameters
    ----------
    model, photos, variance, distances, jobs, executor, progress
        As in `fit_photos_all`.
    folder : path

    Returns
    -------
    Run

    Examples
    --------
    >>> import fastfm
    >>> fastfm.fit_to_folder(fastfm.build_model("data_samples/scans"), "data_samples/photos", "fits").counts
    Counter({'ok': 12})
    """
    subjects, origin = gather_photo_sets(photos, distances), _origin(model, variance, distances)
    mapper = choose_mapper(jobs, executor, progress)
    return write_fits(folder, origin, subjects, partial(_fit, _face_model(model), origin), mapper)


def _face_model(given: ModelLike) -> FaceModel:
    if (model := as_model(given)).atlas.vault:
        raise InputError("points in photographs say nothing of the vault: fit a model of the face, not of the head")
    return model


def _origin(model: ModelLike, variance: float | None, distances: DistancesLike) -> Origin:
    return Origin("fit", {"variance": variance, "distance": distances}, paths_among(model, distances))


def _fit(model: FaceModel, origin: Origin, subject: PhotoSet) -> PhotoFit:
    fit = fitting.reconstruct(model, subject.read(), variance=origin.options["variance"], distance=subject.distance)
    return PhotoFit(**vars(fit), id=subject.id, _subject=subject, _origin=origin)
