import pytest

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0"}  # Without the second, Python would choose UTF-8 by itself.


@pytest.mark.parametrize("env", [ASCII, {"PYTHONIOENCODING": "latin-1"}], ids=["ascii", "latin-1"])
def test_commands_read_and_print_utf8_in_any_locale(env, installation):
    installation.write("日次.yaml", "jobs: [{name: Café 日次, shell: echo é}]")
    assert "Café 日次" in installation.cli("deploy", "-f", "日次.yaml", env=env).stdout
    assert "name: Café 日次" in installation.cli("export", env=env).stdout
    assert "did you mean 'Café 日次'" in installation.cli("jobs", "show", "Cafè 日次", status=2, env=env).stderr
