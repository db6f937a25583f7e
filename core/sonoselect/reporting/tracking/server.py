"""The process behind `sonoselect ui`: MLflow's own server, which opens on the latest ranking."""

import json
import os
import sys
import warnings
from pathlib import Path

from sonoselect.reporting.tracking.client import connect
from sonoselect.reporting.tracking.database import ARTIFACTS
from sonoselect.reporting.tracking.location import database_file, tracking_uri
from sonoselect.reporting.tracking.views import RANKING, VIEW, view_route

# Unless the user has chosen otherwise: the menu for model training, and no chat beside the table.
SCRIPT = """<script>
if (!location.hash) history.replaceState(null, "", ROUTE);
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";
</script>"""


def latest_ranking(uri: str) -> str:
    client = connect(uri)
    ranked = [e.experiment_id for e in client.search_experiments() if VIEW + RANKING in e.tags]
    latest = client.search_runs(ranked, max_results=1) if ranked else []
    return view_route(latest[0].info.experiment_id) if latest else "#/experiments"


def serve(host: str, port: int) -> None:
    uri = tracking_uri()
    artifacts = (database_file(uri) or Path("mlflow.db").absolute()).with_name(ARTIFACTS)
    # As `mlflow server` tells its worker, which reads them on import.
    os.environ["_MLFLOW_SERVER_FILE_STORE"] = os.environ["_MLFLOW_SERVER_REGISTRY_STORE"] = uri
    os.environ["_MLFLOW_SERVER_ARTIFACT_ROOT"] = artifacts.as_uri()
    os.environ["_MLFLOW_SGI_NAME"] = "uvicorn"
    warnings.filterwarnings("ignore", module="mlflow")
    import uvicorn
    from flask import request
    from mlflow.server import app

    @app.before_request
    def front_page() -> str | None:
        """Only the browser sees what follows the # in an address, so it is the one to decide."""
        if request.path != "/":
            return None
        script = SCRIPT.replace("ROUTE", json.dumps(latest_ranking(uri)))
        page = Path(str(app.static_folder), "index.html").read_text("utf-8")
        return page.replace("<head>", f"<head>{script}", 1)

    try:
        latest_ranking(uri)
    except Exception as error:  # Such as a store of another version of MLflow.
        sys.exit(str(error))
    uvicorn.run("mlflow.server.fastapi_app:app", host=host, port=port, log_level="warning")


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
