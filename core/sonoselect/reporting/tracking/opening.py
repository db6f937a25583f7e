"""The store that the working folder and the environment call for."""

from sonoselect.reporting.tracking.client import ClientStore
from sonoselect.reporting.tracking.database import ARTIFACTS, REVISION, prepare
from sonoselect.reporting.tracking.direct import DirectStore
from sonoselect.reporting.tracking.location import database_file, tracking_uri
from sonoselect.reporting.tracking.store import Store


def open_store(experiment: str) -> Store:
    file = database_file(tracking_uri())
    if file and prepare(file) == REVISION and (store := DirectStore(file, experiment)).is_local:
        return store
    return open_client(experiment)


def open_client(experiment: str) -> ClientStore:
    if (file := database_file(uri := tracking_uri())) is None:
        return ClientStore(uri, experiment)
    prepare(file)
    return ClientStore(uri, experiment, (file.parent / ARTIFACTS / experiment).as_uri())
