import pytest

from app.domain.errors import InvalidError
from app.settings import load_settings


@pytest.fixture
def load(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def loaded(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"NEXTPICK_{name}", value)
        return load_settings()

    return loaded


def test_lists_and_weights_are_json_or_plain(load):
    plain = load(EVENT_WEIGHTS="View=2, zap=0.5", SEEN_TYPES="Purchase, like", RATING_SCALE="1,5")
    as_json = load(
        EVENT_WEIGHTS='{"view": 2, "ZAP": 0.5}', SEEN_TYPES='["purchase", "like"]', RATING_SCALE="[1, 5]"
    )
    assert plain == as_json
    assert (plain.weights["zap"], plain.weights["purchase"], plain.seen_types) == (
        0.5,
        5,
        ["purchase", "like"],
    )


def test_an_env_file_may_hold_other_programs_settings(load, tmp_path):
    (tmp_path / ".env").write_text("POSTGRES_PASSWORD=x\nNEXTPICK_SCHEDULE=OFF\nNEXTPICK_API_KEY=\n")
    assert (load().schedule, load().api_key) == ("off", None)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SCHEDULE", "hourly"),
        ("SCHEDULE", "0 0 30 2 *"),
        ("RATING_SCALE", "5,1"),
        ("RATING_SCALE", "1-5"),
        ("EVENT_WEIGHTS", "{view: 1}"),
        ("EVENT_WEIGHTS", "view=nan"),
        ("THREADS", "0"),
        ("CATALOG_ONLY", "perhaps"),
        ("DATABASE_URL", "mysql://root:hunter2@db/shop"),
        ("ADMIN_KEY", "hunter2 and more"),
    ],
)
def test_a_wrong_setting_is_named_in_one_line(load, name, value):
    with pytest.raises(InvalidError, match=f"^NEXTPICK_{name}: [^\n]+$") as refusal:
        load(**{name: value})
    assert "hunter2" not in str(refusal.value)


def test_the_keys_must_differ(load):
    with pytest.raises(InvalidError, match="NEXTPICK_API_KEY"):
        load(ADMIN_KEY="same", API_KEY="same")
