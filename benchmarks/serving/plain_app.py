"""The service that one would write first: pandas, `pred_contrib` and one commit a request.

It reads model.txt and writes plain.db in the working directory, as durably as Riskplane does.
"""

import io
import json
import sqlite3
import threading
import uuid
from typing import Annotated, Any

import lightgbm
import numpy as np
import pandas as pd
from fastapi import Body, FastAPI, Response

app = FastAPI()
booster = lightgbm.Booster(model_file="model.txt")
FIELDS = booster.feature_name()

# Threads wait on this lock, which is quicker than SQLite's own sleeping and retrying.
writing = threading.Lock()
database = sqlite3.connect("plain.db", check_same_thread=False)
database.executescript("""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    CREATE TABLE decisions (id TEXT PRIMARY KEY, applicant TEXT, answer TEXT);
""")


def decide(applicants: list[dict[str, Any]]) -> list[dict[str, Any]]:
    frame = pd.DataFrame(applicants, columns=FIELDS)
    contributions = booster.predict(frame, pred_contrib=True, num_threads=1)
    answers = [
        {
            "decision_id": str(uuid.uuid4()),
            "probability_of_default": float(1 / (1 + np.exp(-row.sum()))),
            "reasons": [FIELDS[field] for field in np.argsort(-row[:-1])[:4]],
        }
        for row in contributions
    ]
    entries = [
        (answer["decision_id"], json.dumps(applicant), json.dumps(answer))
        for applicant, answer in zip(applicants, answers, strict=True)
    ]
    with writing, database:
        database.executemany("INSERT INTO decisions VALUES (?, ?, ?)", entries)
    return answers


@app.post("/score")
def score(applicant: Annotated[dict[str, Any], Body(embed=True)]) -> dict[str, Any]:
    return decide([applicant])[0]


@app.post("/score/batch")
def score_batch(applicants: Annotated[list[dict[str, Any]], Body(embed=True)]) -> dict[str, Any]:
    return {"results": decide(applicants)}


@app.post("/score/file")
def score_file(content: Annotated[bytes, Body(media_type="text/csv")]) -> Response:
    frame = pd.read_csv(io.BytesIO(content))
    answers = pd.DataFrame(decide(frame.to_dict("records")))
    return Response(frame.join(answers).to_csv(index=False), media_type="text/csv")
