"""What the estimators are compared with."""
