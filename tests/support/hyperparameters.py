"""Setting the hyperparameters that have no option."""

from glovekit.training import hyperparameters


def override_defaults(monkeypatch, **values_by_key):
    """Make each fit choose the given values for these stored keys."""
    choose = hyperparameters.choose_hyperparameters
    monkeypatch.setattr(
        hyperparameters,
        "choose_hyperparameters",
        lambda *arguments: hyperparameters.replace_settings(choose(*arguments), values_by_key),
    )
