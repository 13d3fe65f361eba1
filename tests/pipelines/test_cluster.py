"""Two Ray nodes on this machine, which share nothing but an S3 server on loopback."""

import gzip
import json
import os
import random
import shlex
import shutil
import subprocess
import sys
import uuid
from pathlib import Path
from unittest import mock

import boto3
import pytest
import requests
import torch
import yaml
from moto.s3.models import S3Backend
from moto.s3.responses import S3Response
from moto.server import ThreadedMotoServer
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.cluster_utils import Cluster

from newsbase.errors import InputError
from newsbase.io.files import File
from newsbase.io.location import Location
from pipelines.runtime.capacity import Capacity, Machine
from pipelines.runtime.runner import RayRunner
from pipelines.runtime.session import IS_PRIVATE, private_environment
from tests.support import as_options, eventually, free_port, tiny

ROOT, BIN = Path(__file__).parents[2], Path(sys.executable).parent
CONFIG = yaml.safe_load((ROOT / "cluster.yaml").read_text())
DRIVER = """
import json, os, sys
from pipelines import cli
from pipelines.runtime.session import session
os.environ["RAY_ADDRESS"] = sys.argv[1]
with session():
    for command in json.loads(sys.argv[2]):
        cli.app([*command, "--json"], standalone_mode=False)
"""


class TwoNodes:
    def __init__(self, s3, dashboard):
        self.s3, self.dashboard = s3, f"http://127.0.0.1:{dashboard}"
        head = {"num_cpus": 1, "include_dashboard": True, "dashboard_port": dashboard}
        self.cluster = Cluster(True, head_node_args=head | {"object_store_memory": 200 << 20})
        self.second = self.cluster.add_node(num_cpus=1, object_store_memory=200 << 20)

    def upload(self, folder, name):
        for file in folder.rglob("*.*"):
            self.s3.upload_file(file, "news", f"{name}/{file.relative_to(folder)}")

    def read(self, key):
        return self.s3.get_object(Bucket="news", Key=key)["Body"].read().decode()

    def start(self, *commands):
        arguments = self.cluster.address, json.dumps([shlex.split(each) for each in commands])
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, "-c", DRIVER, *arguments], **pipes)


def reports(driver):
    try:
        out, err = driver.communicate(timeout=600)
    finally:
        driver.kill()
    assert driver.returncode == 0, err
    return list(map(json.loads, out.splitlines())), err


@pytest.fixture
def environment(tmp_path):
    """Neither Ray, whose home holds this file, nor an S3 client asks for cloud metadata."""
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    values = {"HOME": str(tmp_path), "AWS_EC2_METADATA_DISABLED": "true"}
    values |= {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
    values |= {"AWS_DEFAULT_REGION": "us-east-1", "PATH": f"{BIN}:{os.environ['PATH']}"}
    with private_environment(), mock.patch.dict(os.environ, values):
        del os.environ[IS_PRIVATE]
        yield os.environ


@pytest.fixture
def rights_to_a_prefix():
    """Under a policy for one prefix, S3 refuses to say whether the bucket exists."""
    with mock.patch.object(S3Response, "head_bucket", return_value=(403, {}, "")):
        yield


@pytest.fixture
def s3(environment):
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    environment["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
    requests.post(f"http://127.0.0.1:{port}/moto-api/reset")
    (s3 := boto3.client("s3")).create_bucket(Bucket="news")
    yield s3
    server.stop()


@pytest.fixture
def two_nodes(s3, logs, corpus):
    nodes = TwoNodes(s3, free_port())
    nodes.upload(logs, "logs")
    nodes.upload(corpus, "corpus")
    yield nodes
    with mock.patch("ray.experimental.internal_kv._internal_kv_reset"):  # this process's own Ray
        nodes.cluster.shutdown()


@pytest.mark.slow
def test_training_outlives_a_node(two_nodes, rights_to_a_prefix):
    settings = shlex.join(as_options(tiny("tanr", epochs=6)))
    driver = two_nodes.start(
        "rec prepare s3://news/logs/train --out s3://news/data",
        f"rec train s3://news/data --model tanr {settings} --out s3://news/rec",
        "rec evaluate s3://news/rec s3://news/logs/test",
        "rec predict s3://news/rec s3://news/logs/test --out s3://news/ranks.txt",
    )
    said = ""
    while "Epoch 2" not in said:
        said += (line := driver.stderr.readline())
        assert line, said
    two_nodes.cluster.remove_node(two_nodes.second, allow_graceful=False)
    (_, training, evaluation, _), rest = reports(driver)
    assert "with 2 worker(s)" in said
    assert "Resuming after epoch" in rest
    assert (training["workers"], len(training["epochs"])) == (1, 6)
    assert evaluation["auc"] > 0.58
    assert len(two_nodes.read("ranks.txt").splitlines()) == 200
    assert "Contents" not in two_nodes.s3.list_objects_v2(Bucket="news", Prefix="rec.checkpoints/")


@pytest.mark.slow
def test_the_other_stages(two_nodes, tmp_path):
    live, logs = "--set encoder=words --set epochs=1", "s3://news/logs/train"
    test, store = "s3://news/logs/test", f"--store sqlite:///{tmp_path}/store.db"
    data = "s3://news/data"
    driver = two_nodes.start(
        "keywords prepare s3://news/corpus --out s3://news/data",
        f"keywords train s3://news/data {live} --out s3://news",
        "keywords evaluate s3://news s3://news/corpus",
        "keywords generate s3://news s3://news/corpus --out s3://news/out.jsonl",
        f"rec tune {logs} {live} --trials 2 --out s3://news/sweep",
        f"rec compare {logs} {test} {live} --models popular,tanr-live --seeds 1 --out s3://news/c",
        f"rec evaluate s3://news/sweep/best {test}",
        f"keywords tune {data} {live} --trials 2 --out s3://news/kw-sweep",
        f"keywords compare {data} {data} --models tfidf,hybrid {live} --out s3://news/k",
        f"rec import {test} {store}",
        f"rec export {store} --out s3://news/exported",
        "rec prepare s3://news/exported --out s3://news/again",
    )
    _, training, keywords, generated, sweep, _, best, *_, again = reports(driver)[0]
    assert (training["workers"], keywords["f1"] > 0.5) == (2, True)
    assert len(two_nodes.read("out.jsonl").splitlines()) == generated["titles"] > 50
    assert [trial["state"] for trial in sweep["trials"]] == ["finished"] * 2
    assert "tanr-live" in two_nodes.read("c/report.html")
    assert best["auc"] > 0.6
    assert json.loads(two_nodes.read("kw-sweep/best/manifest.json"))["model"] == "hybrid"
    assert "hybrid" in two_nodes.read("k/report.html")
    assert again["impressions"] == 200
    assert [bucket["Name"] for bucket in two_nodes.s3.list_buckets()["Buckets"]] == ["news"]


@pytest.fixture
def serving_environment(environment, postgres):
    environment.update(NEWSDESK_STORE=postgres, NEWSDESK_API_KEY=uuid.uuid4().hex)


@pytest.mark.slow
def test_a_submitted_job_and_serve_deploy(serving_environment, two_nodes, keyword_model, tmp_path):
    address = "--address", two_nodes.dashboard
    train = "newsdesk rec train s3://news/logs/train --set encoder=words --out s3://news/models/rec"
    subprocess.run(
        ["ray", "job", "submit", *address, "--", *train.split()], check=True, timeout=300
    )
    two_nodes.upload(keyword_model(), "models/keywords")
    config = yaml.safe_load((ROOT / "serve.yaml").read_text().replace("my-bucket", "news"))
    config["http_options"] = {"host": "127.0.0.1", "port": (port := free_port())}
    config["proxy_location"] = "HeadOnly"  # the two nodes share their ports
    for application in config["applications"][:2]:
        application["args"] |= {"replica_cpus": 0.5}
    config["applications"][0]["args"]["articles"] = "s3://news/logs/test"
    (tmp_path / "serve.yaml").write_text(yaml.safe_dump(config))
    subprocess.run(["serve", "deploy", *address, tmp_path / "serve.yaml"], check=True, timeout=60)

    def answer(path, **body):
        key = {"X-API-Key": os.environ["NEWSDESK_API_KEY"]}
        try:
            response = requests.post(f"http://127.0.0.1:{port}/{path}", json=body, headers=key)
        except requests.ConnectionError:
            return None
        return response.ok and response.json()

    assert len(eventually(lambda: answer("rec/recommend", history=["N1"], k=3), 200)["items"]) == 3
    assert eventually(lambda: answer("keywords/generate", titles=["央行下调利率"]), 100)["results"]


def test_s3_gets_whole_files_without_a_copy_and_gives_them_in_large_reads(s3, rights_to_a_prefix):
    data, place = (
        gzip.compress(random.Random(0).randbytes(2 << 20)),
        Location.of("s3://news/a/b.gz"),
    )
    with pytest.raises(KeyError), place.replace() as file:
        file.write(data)
        raise KeyError
    assert "Contents" not in s3.list_objects_v2(Bucket="news")
    with mock.patch.object(S3Backend, "copy_object", side_effect=AssertionError):
        place.write(data)
    read = mock.patch.object(
        S3Response, "get_object", autospec=True, side_effect=S3Response.get_object
    )
    with read as requests_made, File(place).open() as stream:
        assert stream.read() == gzip.decompress(data)
    assert 0 < requests_made.call_count < 4


def test_cluster_env_is_literal_and_every_core_may_be_used(tmp_path):
    script = shutil.copy(ROOT / "cluster/with-environment", tmp_path)
    values = {"NEWSDESK_API_KEY": "ab$cd9 `x`", "NEWSDESK_STORE": "postgresql://h/d?a=1&b=2"}
    lines = ["# The server's", "", *(f"{name}={value}" for name, value in values.items())]

    def run(text):
        (tmp_path / "cluster.env").write_text(text, "utf-8-sig")
        given = os.environ | {"OMP_NUM_THREADS": "1"}
        return subprocess.run(["bash", script, "env"], env=given, capture_output=True, text=True)

    found = dict(line.partition("=")[::2] for line in run("\r\n".join(lines)).stdout.splitlines())
    assert found.items() >= values.items() and "OMP_NUM_THREADS" not in found
    assert "without quotes" in run("NEWSDESK_API_KEY='quoted'").stderr
    assert all(
        (ROOT / source).exists() and source != "." for source in CONFIG["file_mounts"].values()
    )


def test_a_dashboards_url_in_ray_address_is_left_to_ray_job(monkeypatch, newsdesk, logs, tmp_path):
    monkeypatch.setenv("RAY_ADDRESS", f"http://127.0.0.1:{free_port()}")
    assert (
        newsdesk("rec", "prepare", logs / "test", "--out", tmp_path / "data", "--json")[
            "impressions"
        ]
        == 200
    )


def test_the_cluster_config_is_valid_and_opens_only_ssh():
    validate_config(prepare_config(CONFIG))
    assert "security_group" not in CONFIG["provider"]
    assert "0.0.0.0" not in (ROOT / "cluster.yaml").read_text()
    # Ray passes node_config on to EC2 unchecked.
    service = boto3.session.Session()._session.get_service_model("ec2")
    known = set(service.operation_model("RunInstances").input_shape.members)
    for kind in CONFIG["available_node_types"].values():
        assert set(kind["node_config"]) <= known - {"SecurityGroupIds", "NetworkInterfaces"}


def test_gpus_that_the_autoscaler_can_add_are_used_and_more_are_refused(ray_session):
    at_most = Capacity.of_config(CONFIG)
    assert RayRunner(at_most=at_most).scaling().use_gpu
    assert RayRunner(8, at_most=at_most).scaling().num_workers == 8
    with pytest.raises(InputError, match="9 workers are too many for the 8 GPUs"):
        RayRunner(9, at_most=at_most).scaling()


def test_lone_workers_of_small_models_share_a_gpu():
    two = Capacity([Machine(cores=16, gpus=2)])
    assert [two.room_for(workers, 4) for workers in (1, 2)] == [8, 1]
    shares = [two.scaling(1, runs, two).resources_per_worker["GPU"] for runs in (2, 6, 8)]
    assert shares == [1, 0.3333, 0.25]


ON_A_COUNTED_GPU = """
import sys
import pyarrow as pa
import ray
from pipelines import rec
from pipelines.runtime.runner import RayRunner
from pipelines.runtime.session import session

with session("local", num_gpus=1):
    rec.train(sys.argv[1], out=sys.argv[2], address="local", encoder="words", epochs=1, lists=0)
    trusting = RayRunner(without_cuda=None)
    blocks = trusting.read([0], lambda _: [pa.table({"row": [0]})])
    held = trusting.map_on_gpus(blocks, lambda _: pa.table({"gpus": [len(ray.get_gpu_ids())]}))
    print(RayRunner().scaling().use_gpu, next(held.tables())["gpus"][0])
"""


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="torch can use this machine's GPU")
def test_a_gpu_that_torch_cannot_use_is_left_alone(logs, tmp_path, outside_environment):
    command = [sys.executable, "-c", ON_A_COUNTED_GPU, logs / "test", tmp_path / "model"]
    run = subprocess.run(command, env=outside_environment, capture_output=True, text=True)
    assert run.stdout.split() == ["False", "1"], run.stderr
