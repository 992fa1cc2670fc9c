import subprocess

from agentvisor.environment import read_env_file
from agentvisor.local.data_dir import DataDir
from agentvisor.local.wiring import shared_variables, stack_environment

STORAGE = "AGENTVISOR_STORAGE_URL"
TIMEOUT = "AGENTVISOR_TEMPORAL_RUN_TIMEOUT"


def wire(folder, real=None, dotenv=None):
    return stack_environment(
        real or {},
        dotenv or {},
        config=folder / "langgraph.json",
        blobs_url="file:///blobs",
        temporal_address="127.0.0.1:1",
        lambda_url="http://127.0.0.1:2",
    )


def test_storage_is_the_folder_unless_a_setting_names_another(tmp_path):
    assert wire(tmp_path)[STORAGE] == "file:///blobs"
    (tmp_path / "agentvisor.toml").write_text('storage.url = "s3://toml"')
    assert wire(tmp_path)[STORAGE] == "s3://toml"
    assert wire(tmp_path, dotenv={STORAGE: "s3://dotenv"})[STORAGE] == "s3://dotenv"
    assert wire(tmp_path, {STORAGE: "s3://real"}, {STORAGE: "s3://dotenv"})[STORAGE] == "s3://real"


def test_only_settings_leave_dotenv_and_aws_keys_when_storage_needs_them(tmp_path):
    dotenv = {TIMEOUT: "1m", "MODEL_KEY": "secret", "AWS_SECRET_ACCESS_KEY": "secret"}
    assert wire(tmp_path, dotenv=dotenv).keys() & dotenv.keys() == {TIMEOUT}

    env = wire(tmp_path, {STORAGE: "s3://bucket"}, dotenv)
    assert env.keys() & dotenv.keys() == {TIMEOUT, "AWS_SECRET_ACCESS_KEY"}
    assert "secret" not in shared_variables(env).values()


def test_variables_for_a_deployed_stack_are_left_out(tmp_path):
    real = {"TEMPORAL_API_KEY": "k", "TEMPORAL_ADDRESS": "far", "AGENTVISOR_FUNCTIONS_WORKER": "w"}
    env = wire(tmp_path, real)
    assert env.keys() & real.keys() == {"TEMPORAL_ADDRESS"}
    assert env["TEMPORAL_ADDRESS"] == "127.0.0.1:1"


def test_loopback_is_exempt_from_a_proxy(tmp_path):
    assert "no_proxy" not in wire(tmp_path)
    real = {"HTTP_PROXY": "http://127.0.0.1:3", "NO_PROXY": "intranet"}
    assert wire(tmp_path, real)["no_proxy"] == "intranet,127.0.0.1"


def test_the_env_file_reads_the_same_in_a_shell_and_in_dotenv(tmp_path):
    value = "/my agents/#1 é/langgraph.json"
    with DataDir(tmp_path / "data") as data_dir:
        data_dir.publish({"CONFIG": value})
    assert read_env_file(data_dir.env_file) == {"CONFIG": value}
    shell = ["sh", "-c", '. "$0"; printf %s "$CONFIG"', data_dir.env_file]
    assert subprocess.check_output(shell).decode() == value
