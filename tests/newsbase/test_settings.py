import pytest

from newsbase.settings import TrainSettings, collect


def test_set_overrides_the_config_file(tmp_path):
    (tmp_path / "c.yaml").write_text("epochs: 3\nlearning_rate: 3e-6\n")
    settings = TrainSettings.parse(collect(tmp_path / "c.yaml", {"epochs": "5"}))
    assert (settings.epochs, settings.learning_rate) == (5, 3e-6)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("epoch=2", "Unknown setting 'epoch'. Did you mean 'epochs'"),
        ("epochs=0", "epochs=0: Input should be greater"),
        ("learning_rate=nan", "learning_rate=nan"),
        ("epochs", "key=value"),
    ],
)
def test_mistakes_are_named(newsdesk, assignment, message):
    assert message in newsdesk(
        "rec", "train", "logs", "--out", "m", "--set", assignment, fails=True
    )
