"""What an analyst would write to score a file: no checks, no reasons and no log."""

import sys

import lightgbm
import pandas as pd

source, model, destination = sys.argv[1:]
applicants = pd.read_csv(source)
applicants["probability_of_default"] = lightgbm.Booster(model_file=model).predict(applicants)
applicants.to_csv(destination, index=False)
