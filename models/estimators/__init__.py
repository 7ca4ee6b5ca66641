"""The estimators, one to a file. The SVMs follow scikit-learn's conventions."""
