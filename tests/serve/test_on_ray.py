"""The applications on a Ray that is running already."""

from functools import partial
from pathlib import Path

import pytest
import requests
import yaml
from ray import serve
from ray.serve.schema import ServeDeploySchema

from newsbase.errors import InputError
from pipelines import rec
from serve import apps
from serve.settings import API_KEY, STORE, ServeSettings
from tests.support import eventually, free_port

CONFIG = Path(__file__).parents[2] / "serve.yaml"


@pytest.fixture
def port(ray_session):
    yield free_port()
    serve.shutdown()


@pytest.fixture
def serving(port, sqlite, rec_model, keyword_model, logs):
    """A function that serves both models, for the length of a block, with some settings."""
    models = {"rec": rec_model(), "keywords": keyword_model()}
    return partial(rec.serve, **models, articles=logs / "test", store=sqlite, port=port)


def post_to(url, path, **body):
    return requests.post(url + path, json=body, timeout=60)


@pytest.mark.slow
def test_articles_alone_are_served_and_a_restart_keeps_what_was_deployed(
    port, sqlite, rec_model, logs
):
    options = {"articles": logs / "test", "store": sqlite, "port": port, "encoder": "words"}
    with rec.serve(**options) as url:
        assert len(post_to(url, "/rec/recommend", history=["N1"]).json()["items"]) == 10
        deployed = rec.deploy(rec_model(), url=url).version
    with rec.serve(**options) as url:
        assert post_to(url, "/rec/recommend").json()["model"] == deployed


def test_both_models_are_served_until_the_block_ends(serving, rec_model):
    with serving() as url:
        assert "<title>Newsdesk" in requests.get(url, timeout=30).text
        assert "swagger-ui.css" in requests.get(f"{url}/rec/docs", timeout=30).text
        assert requests.get(f"{url}/rec/swagger-ui.css", timeout=30).ok
        assert len(post_to(url, "/rec/recommend", history=["N1"], k=3).json()["items"]) == 3
        found = post_to(url, "/keywords/generate", titles=["央行下调利率"]).json()
        assert found["results"][0]["keywords"]
        with pytest.raises(InputError, match="Cannot listen"), serving():
            pass
    assert not serve.status().applications


@pytest.mark.slow
def test_the_cluster_config_deploys(port, postgres, rec_model, keyword_model, logs):
    config = yaml.safe_load(CONFIG.read_text())
    for application in config["applications"]:
        application["runtime_env"] = {"env_vars": {API_KEY: "sesame", STORE: postgres}}
    ranking, tagging, _ = (application.get("args") for application in config["applications"])
    small = {"min_replicas": 1, "replica_cpus": 0}
    ranking |= small | {"model": str(rec_model()), "articles": str(logs / "test")}
    tagging |= small | {"model": str(keyword_model())}
    config["http_options"] = {"host": "127.0.0.1", "port": port}
    serve.start(http_options=config["http_options"])
    serve.context._get_global_client().deploy_apps(ServeDeploySchema.model_validate(config))
    eventually(
        lambda: [a.status for a in serve.status().applications.values()] == ["RUNNING"] * 3, 120
    )
    url = f"http://127.0.0.1:{port}/rec"
    assert requests.get(f"{url}/health", timeout=30).json()["articles"] == 800
    assert requests.post(f"{url}/recommend", json={}, timeout=30).status_code == 401
    assert requests.post(
        f"{url}/recommend", json={}, headers={"X-API-Key": "sesame"}, timeout=30
    ).ok


def test_unsafe_set_ups_are_refused(monkeypatch, newsdesk, rec_model, sqlite):
    monkeypatch.delenv(API_KEY, raising=False)
    assert "API key" in newsdesk("serve", "--rec", rec_model(), "--host", "0.0.0.0", fails=True)
    with pytest.raises(InputError, match="needs a key"):
        apps.rec({"model": "m"})
    monkeypatch.setenv(API_KEY, "sesame")
    monkeypatch.setenv(STORE, sqlite)
    with pytest.raises(InputError, match="cannot share SQLite"):
        apps.rec({"model": "m"})
    with pytest.raises(InputError, match="above max_replicas"):
        ServeSettings.parse({"min_replicas": 9})


def test_import_and_export_from_the_command_line(newsdesk, sqlite, logs, tmp_path):
    added = [
        newsdesk("rec", "import", logs / "test", "--store", sqlite, "--json") for _ in range(2)
    ]
    assert [each["impressions"] for each in added] == [200, 0]
    options = "--store", sqlite, "--out", tmp_path / "out", "--json"
    early, late = (
        newsdesk("rec", "export", *options, side, "2026-01-11 20:00", "--timezone", "Asia/Shanghai")
        for side in ("--until", "--since")
    )
    assert early["impressions"] + late["impressions"] == 200
    assert late["impressions"] == pytest.approx(100, abs=25)
