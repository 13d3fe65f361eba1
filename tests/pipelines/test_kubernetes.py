"""What can be checked of the Dockerfile and the manifests without a container engine."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import pytest
import typer
import yaml
from ray.serve.schema import ServeDeploySchema

from pipelines.cli import app
from serve.settings import ServeSettings

ROOT = Path(__file__).parents[2]
MANIFESTS = {
    file.stem: yaml.safe_load(file.read_text()) for file in ROOT.glob("cluster/kubernetes/*")
}
STEPS = re.findall(r"^([A-Z]+) (.*)", (ROOT / "Dockerfile").read_text().replace("\\\n", ""), re.M)
# Those fields of KubeRay's API reference (ray.io/v1) that are of use here.
FIELDS = {
    "RayService": "serveConfigV2 rayClusterConfig",
    "RayJob": "entrypoint rayClusterSpec shutdownAfterJobFinishes backoffLimit"
    " ttlSecondsAfterFinished",
    "cluster": "rayVersion enableInTreeAutoscaling authOptions headGroupSpec workerGroupSpecs",
    "group": "groupName replicas minReplicas maxReplicas rayStartParams template",
}


@pytest.mark.parametrize("name", ["service", "train", "retrain"])
def test_the_fields_are_kuberays_and_no_pod_is_root_or_open(name):
    spec = MANIFESTS[name]["spec"]
    cluster = spec.get("rayClusterConfig") or spec["rayClusterSpec"]
    assert set(spec) <= set(FIELDS[MANIFESTS[name]["kind"]].split())
    assert set(cluster) <= set(FIELDS["cluster"].split())
    assert (cluster["rayVersion"], cluster["authOptions"]) == (version("ray"), {"mode": "token"})
    for group in cluster["headGroupSpec"], *cluster.get("workerGroupSpecs", ()):
        pod = group["template"]["spec"]
        assert set(group) <= set(FIELDS["group"].split())
        assert ("USER", str(pod["securityContext"]["runAsUser"])) in STEPS
        assert pod["containers"][0]["envFrom"] == [{"secretRef": {"name": "newsdesk"}}]


def test_the_serve_config_fits_rays_schema_and_our_settings():
    config = ServeDeploySchema.model_validate(
        yaml.safe_load(MANIFESTS["service"]["spec"]["serveConfigV2"])
    )
    for application in config.applications:
        module, name = application.import_path.split(":")
        assert callable(getattr(import_module(module), name))
        ServeSettings.parse(
            {key: value for key, value in application.args.items() if key != "model"}
        )


@pytest.mark.parametrize("name", ["train", "retrain"])
def test_the_jobs_commands_parse(name):
    _, family, command, *arguments = shlex.split(MANIFESTS[name]["spec"]["entrypoint"])
    assert (
        typer.main.get_command(app).commands[family].commands[command].make_context(name, arguments)
    )


def test_the_image_gets_every_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    copied = {source for step, text in STEPS if step == "COPY" for source in text.split()[:-1]}
    assert copied > set(project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"])
    assert {f"!{source}" for source in copied} <= set((ROOT / ".dockerignore").read_text().split())


@pytest.mark.skipif("NEWSDESK_TEST_INSTALL" not in os.environ, reason="it downloads every library")
def test_the_dockerfiles_install_steps_work_in_a_clean_environment(tmp_path, outside_environment):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    environment = outside_environment | {
        "TORCH": "cpu",
        "PATH": f"{tmp_path}/venv/bin:/usr/bin:/bin",
    }
    (source := tmp_path / "src").mkdir()
    for step, text in STEPS:
        for name in text.split()[:-1] if step == "COPY" else ():
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
        if step == "RUN" and "pip install" in text:
            subprocess.run(["sh", "-c", text], cwd=source, env=environment, check=True)
    shutil.rmtree(source)
    check = "import torch, serve.apps as a; a.console_api(a.Access()); print(torch.__version__)"
    script = f"newsdesk rec sample --out logs && python -c '{check}'"
    assert b"+cpu" in subprocess.check_output(["sh", "-c", script], cwd=tmp_path, env=environment)
