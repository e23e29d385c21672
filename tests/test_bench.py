"""`bench` works with nothing but the models. What it measures is not judged here."""


def test_bench_times_every_stage_and_leaves_the_gallery_alone(cli, home):
    timings = {row["stage"]: row for row in cli.json("bench", "--people", 20)}
    assert {"backbone and heads", "match a masked face", "a frame with a face"} <= set(timings)
    assert all(0 < row["median_ms"] <= row["worst_ms"] for row in timings.values())
    assert [path.name for path in home.iterdir()] == ["models"]


def test_bench_without_models_names_the_remedy(cli):
    assert "mgface-edge convert" in cli("bench", expect=1).stderr
