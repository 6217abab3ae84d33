"""What happens to a model's risk under distribution shift."""

lazy from oodrisk.batch.summary import load_sweep
lazy from oodrisk.downloads import data_folder, fetch, locate
lazy from oodrisk.empirical.diagnosis.diagnosing import diagnose
lazy from oodrisk.empirical.estimation.estimating import estimate_accuracy
lazy from oodrisk.empirical.relation.fitting import fit_relation
lazy from oodrisk.errors import ConvergenceError, MissingExtraError
lazy from oodrisk.linear.asymptotics.prediction import predict_risks
lazy from oodrisk.linear.erm import erm_path
lazy from oodrisk.linear.relations import (
    fit_misclassification_relation,
    misclassification_relation,
    squared_relation,
)
lazy from oodrisk.linear.risks import gaussian_risk
lazy from oodrisk.linear.shifts import make_shift, shift_parameters
lazy from oodrisk.random_features.risk import relu_network_risk
lazy from oodrisk.random_features.width_curves import predict_network_risks

__version__ = "0.3.1"

__all__ = [
    # Your own models
    "fit_relation",
    "diagnose",
    "estimate_accuracy",
    # Linear models
    "erm_path",
    "gaussian_risk",
    "predict_risks",
    "shift_parameters",
    "make_shift",
    "squared_relation",
    "misclassification_relation",
    "fit_misclassification_relation",
    # Random features
    "predict_network_risks",
    "relu_network_risk",
    # Sweeps and data sets
    "load_sweep",
    "fetch",
    "locate",
    "data_folder",
    # Errors
    "ConvergenceError",
    "MissingExtraError",
]
