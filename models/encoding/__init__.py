"""The numeric columns that each family of estimators reads."""
