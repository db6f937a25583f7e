"""Starting MLflow's UI for the local store."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from sonoselect.base.errors import SonoselectError
from sonoselect.reporting.tracking.database import prepare
from sonoselect.reporting.tracking.location import (
    OFFLINE,
    database_file,
    is_server,
    reaching,
    tracking_uri,
    without_secrets,
)

HOST, PORT = "127.0.0.1", 5000
LOCAL_ADDRESS = f"http://{HOST}:{PORT}"


def ui(port: int = PORT) -> None:
    """Serve MLflow's UI for this folder's store on loopback, until interrupted."""
    if is_server(uri := tracking_uri()):
        raise SonoselectError(f"MLFLOW_TRACKING_URI names a server. Open {without_secrets(uri)}.")
    if file := database_file(uri):
        if not file.exists():
            raise SonoselectError(f"{file} does not exist. Run an experiment in this folder first.")
        with reaching("the request to open it"):
            prepare(file)
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise SonoselectError(f"port {port} is taken or closed. Pass another --port.") from error
    # It needs no job runner, and would call any `docker` on its PATH to clean up after one.
    lean = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PATH": str(Path(sys.executable).parent)}
    print(f"MLflow's UI is starting at http://{HOST}:{port}. Ctrl-C stops it.", flush=True)
    command = [sys.executable, "-P", "-m", "sonoselect.reporting.tracking.server", HOST, str(port)]
    if subprocess.run(command, env={**os.environ, **OFFLINE, **lean}).returncode > 0:
        raise SonoselectError("MLflow's UI stopped, for the reason above.")
