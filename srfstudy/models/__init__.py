"""The scikit-learn estimators, thin over `srfstudy.core`."""
