"""A study from Python, on synthetic scans. Jupyter and VS Code open `# %%` files as notebooks."""

# %% Any DataFrame with a manifest's columns is data. Its cells hold paths or, as here, arrays.
import numpy as np
import pandas as pd

import sonoselect

rng, rows = np.random.default_rng(0), []
y, x = np.indices((96, 96)) - 48
for number in range(60):
    is_fibroadenoma = number % 2 == 1
    flatness = rng.normal(1.5 if is_fibroadenoma else 1.15, 0.15)
    mask = np.hypot(y * flatness, x) < rng.uniform(18, 28)
    image = np.where(mask, 50, 120) * rng.gamma(12, 1 / 12, mask.shape)
    age = round(rng.normal(38 if is_fibroadenoma else 50, 10))
    rows.append(
        {
            "image": image.clip(0, 255).astype(np.uint8),
            "mask": mask,
            "label": "fibroadenoma" if is_fibroadenoma else "other",
            "patient": f"P{number}",
            "Age (y)": None if number % 7 == 0 else age,
        }
    )
table = pd.DataFrame(rows)

# %% An experiment is a dictionary with the keys of an experiment file.
experiment = {
    "name": "notebook",
    "classes": ["other", "fibroadenoma"],
    "protocol": {"folds": 4, "selector_data": "cross-fit"},
    "tracking": {"enabled": False},
    "features": {"columns": {"variables": ["Age (y)"]}},
    "classifiers": {
        "shape": {"use": "l1-logistic", "features": ["shape"]},
        "age": {"use": "l1-logistic", "features": ["columns"]},
    },
    "selectors": {"stacking": {}},
}
run = sonoselect.run(experiment, data=table)
print(run)  # As the last line of a cell, `run` shows the ranked methods.

# %% Results are DataFrames.
metrics, predictions, features = run.metrics(), run.predictions(), run.features()
print(metrics[["method", "auc", "auc_low", "auc_high"]])
print(features.groupby("label")["columns_age_y"].describe())

# %% Figures are drawn on request.
run.figure("roc").plot().savefig(run.folder / "roc.pdf")
