import pytest

from hexembed import InputError, metrics


def test_scorers_give_the_figures_of_the_report(fitted, new_animals):
    X, Y = new_animals.X, new_animals.Y
    figures = metrics.evaluate(Y, fitted.predict(X), fitted.graph_).model
    expected = {
        "macro_f1": figures.macro_f1,
        "leaf_accuracy": figures.leaf_accuracy,
        "blank_share": -figures.blank_share,
        "level_1_accuracy": figures.level_accuracy[0],
        "level_2_accuracy": figures.level_accuracy[1],
    }
    assert {name: metrics.scorer(name)(fitted, X, Y) for name in expected} == expected
    with pytest.raises(InputError, match=r"the graph has \d levels"):
        metrics.scorer("level_9_accuracy")(fitted, X, Y)


@pytest.mark.parametrize(("name", "hint"), [("microf1", "micro_f1"), ("level_accuracy", "level_._accuracy")])
def test_an_unknown_scorer_is_refused(name, hint):
    with pytest.raises(InputError, match=f"did you mean '{hint}'"):
        metrics.scorer(name)
