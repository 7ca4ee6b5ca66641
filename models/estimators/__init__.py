"""One file a model, each following scikit-learn's conventions."""
