import re


def test_only_its_owner_can_enter_the_data_folder(tmp_path, start_app):
    folder = tmp_path / "made by hand"
    folder.mkdir()
    folder.chmod(0o755)

    start_app(data_dir=folder)

    assert folder.stat().st_mode & 0o777 == 0o700


def test_the_security_page_names_only_tests_that_exist(pytestconfig):
    root = pytestconfig.rootpath
    named = set(re.findall(r"`(test_\w+)`", (root / "docs/security.md").read_text()))
    suite = "".join(file.read_text() for file in (root / "tests").rglob("test_*.py"))

    assert named
    assert named - set(re.findall(r"def (test_\w+)", suite)) == set()
