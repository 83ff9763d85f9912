"""What `fit` leaves behind. Predicting and saving read this, and never the estimator's settings."""
