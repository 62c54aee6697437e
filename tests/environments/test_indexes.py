"""Index configurations that uv or pip accepts, against mock indexes on loopback."""

import base64
import subprocess

import pytest
from uv import find_uv_bin

from repro.cli import main
from repro.environments import resolve_version
from repro.errors import InvalidInputError, ReproError
from tests.environments.provided import packages
from tests.environments.socks_proxy import SocksProxy

PASSWORD = "opensesame"
AUTHORIZATION = "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()


@pytest.fixture
def configure(tmp_path, monkeypatch):
    """Set environment variables, or write uv.toml or pip.conf. None deletes a variable."""

    def apply(settings, **fields):
        for name, template in settings.items():
            if template is None:
                monkeypatch.delenv(name)
            elif name == "uv.toml":
                (tmp_path / "config/uv").mkdir(parents=True, exist_ok=True)
                (tmp_path / "config/uv/uv.toml").write_text(template.format(**fields))
            elif name == "pip.conf":
                (tmp_path / name).write_text(template.format(**fields), encoding="utf-8-sig")
                monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / name))
            else:
                monkeypatch.setenv(name, template.format(**fields))

    return apply


def add_credentials(url):
    return url.replace("//", f"//me:{PASSWORD}@")


def require_password(index):
    index.admits = lambda headers: headers["Authorization"] == AUTHORIZATION


def assert_latest_builds(index):
    """keras 2.10.0, and not 2.11.0, shows that the upload dates were read."""
    installed = packages(index.recipe(resolve_version("latest")))
    assert (installed["tensorflow"], installed["keras"]) == ("2.10.0", "2.10.0")


def find_files_with_password(directory):
    files = (file for file in directory.rglob("*") if file.is_file() and not file.is_symlink())
    return [file for file in files if PASSWORD.encode() in file.read_bytes()]


def write_wheels(index, directory):
    directory.mkdir()
    for filename, content in index.files.items():
        (directory / filename).write_bytes(content)


def test_a_redirect_is_followed(index, second_index, configure):
    second_index.redirect_url = index.url
    configure({"UV_DEFAULT_INDEX": second_index.url})
    assert_latest_builds(index)


def test_the_default_index_may_have_a_name(index, configure):
    configure({"UV_DEFAULT_INDEX": f"mirror={index.url}"})
    assert_latest_builds(index)


def test_a_socks_proxy_is_used(index, start_server, configure):
    proxy = start_server(SocksProxy(index.server_address))
    for name in ("ALL_PROXY", "HTTP_PROXY", "all_proxy", "http_proxy"):
        configure({name: proxy.url, "NO_PROXY": "", "no_proxy": ""})
    assert_latest_builds(index)
    assert proxy.connection_count == len(index.requests)


def test_a_valueless_yanked_attribute_is_obeyed(index):
    index.html = True
    index.publish("tensorflow", "2.10.1", "2022-09-20", yanked=True)
    assert resolve_version("latest") == "2.10.0"


NAMED_CREDENTIALS = {"UV_INDEX_MY_MIRROR_USERNAME": "me", "UV_INDEX_MY_MIRROR_PASSWORD": PASSWORD}
CREDENTIAL_SETTINGS = {
    "named-variable": {"UV_DEFAULT_INDEX": "my-mirror={url}", **NAMED_CREDENTIALS},
    "named-file": {
        "UV_DEFAULT_INDEX": None,
        "uv.toml": "[[index]]\nname = 'my-mirror'\nurl = '{url}'\ndefault = true",
        **NAMED_CREDENTIALS,
    },
    "url": {"UV_DEFAULT_INDEX": "{secret_url}"},
    "url-emitted": {"UV_DEFAULT_INDEX": "{secret_url}", "uv.toml": "pip.emit-index-url = true"},
    "pip": {"UV_DEFAULT_INDEX": None, "pip.conf": "[global]\r\nindex-url = {secret_url}\r\n"},
}


@pytest.mark.parametrize("settings", CREDENTIAL_SETTINGS.values(), ids=CREDENTIAL_SETTINGS)
def test_credentials_are_used_and_not_stored(index, configure, own_cache, capsys, settings):
    require_password(index)
    configure(settings, url=index.url, secret_url=add_credentials(index.url))
    assert_latest_builds(index)
    assert find_files_with_password(own_cache) == []
    assert PASSWORD not in "".join(capsys.readouterr())


def test_uvs_credential_store_is_used(index, configure, tmp_path):
    require_password(index)
    configure({"UV_CREDENTIALS_DIR": str(tmp_path / "credentials")})
    login = [find_uv_bin(), "auth", "login", index.url, "--username=me", "--password=-"]
    subprocess.run(login, input=PASSWORD, text=True, check=True, capture_output=True)
    configure({"UV_DEFAULT_INDEX": index.url.replace("//", "//me@")})
    assert_latest_builds(index)


@pytest.mark.parametrize(
    "settings",
    [
        {"UV_DEFAULT_INDEX": "{secret_url}"},
        {"UV_DEFAULT_INDEX": "mirror={secret_url}"},
        {"UV_DEFAULT_INDEX": f"http://me:{PASSWORD}@127.0.0.1:port/simple"},
        {"UV_DEFAULT_INDEX": f"http://me:a/b#{PASSWORD}@127.0.0.1/simple"},
        {"uv.toml": "[[index]]\nurl = {secret_url}"},
        {"pip.conf": "index-url = {secret_url}"},
    ],
)
def test_an_error_does_not_show_the_password(index, configure, capsys, settings):
    index.down = True
    configure(settings, secret_url=add_credentials(index.url))
    assert main(["cache", "pin", "latest"]) in (2, 3)
    assert PASSWORD not in "".join(capsys.readouterr())


def test_a_refused_requirement_does_not_show_its_password(index):
    with pytest.raises(InvalidInputError) as error:
        packages(index.recipe(packages=(f"addon @ {add_credentials(index.url)}a.whl",)))
    assert PASSWORD not in str(error.value)


EXTRA_INDEX_SETTINGS = {
    "UV_INDEX": {"UV_INDEX": "private={url}"},
    "UV_EXTRA_INDEX_URL": {"UV_EXTRA_INDEX_URL": "{url}"},
    "uv.toml": {"uv.toml": "[[index]]\nurl = '{url}'"},
    "PIP_EXTRA_INDEX_URL": {"PIP_EXTRA_INDEX_URL": "file:///absent/simple {url}"},
    "pip.conf": {"pip.conf": "[global]\nextra-index-url =\n  {url}\nfind-links = /absent"},
}


@pytest.mark.parametrize("day", ["2023-01-01", None], ids=["dated", "undated"])
@pytest.mark.parametrize("settings", EXTRA_INDEX_SETTINGS.values(), ids=EXTRA_INDEX_SETTINGS)
def test_a_private_package_wins_over_a_public_one(index, second_index, configure, settings, day):
    index.publish("addon", "99.0", "2022-01-01")
    second_index.publish("addon", "1.0", day, ["helper"])
    second_index.publish("helper", "1.0", day)
    configure(settings, url=second_index.url)
    installed = packages(index.recipe(packages=("addon",)))
    assert (installed["addon"], installed["helper"]) == ("1.0", "1.0")
    assert installed["keras"] == ("2.11.0" if day else "2.10.0")


@pytest.mark.parametrize("variable", ["UV_INDEX", "PIP_EXTRA_INDEX_URL"])
def test_a_private_index_that_denies_access_is_not_bypassed(
    index, second_index, configure, variable
):
    assert resolve_version("latest") == "2.10.0"
    index.publish("addon", "99.0", "2022-01-01")
    second_index.admits = lambda _: second_index.requests[-1] != "addon"
    configure({variable: second_index.url})
    with pytest.raises(ReproError):
        packages(index.recipe(packages=("addon",)))


def test_tensorflow_is_listed_from_the_index_that_uv_installs_it_from(
    index, second_index, configure
):
    assert resolve_version("latest") == "2.10.0"
    index.publish("tensorflow", "2.11.0", "2022-11-18")
    second_index.publish("tensorflow", "2.10.1", "2022-09-20")
    configure({"UV_INDEX": second_index.url})
    assert packages(index.recipe(resolve_version("latest")))["tensorflow"] == "2.10.1"


def test_a_dependency_on_an_extra_index_without_dates_is_installed(index, second_index, configure):
    second_index.publish("keras", "2.10.5", None)
    configure({"UV_INDEX": second_index.url})
    assert packages(index.recipe())["keras"] == "2.10.5"


@pytest.mark.parametrize("variable", ["UV_INDEX", "PIP_EXTRA_INDEX_URL"])
def test_an_undated_private_package_may_need_later_dependencies(
    index, second_index, configure, variable
):
    index.publish("addon", "99.0", "2022-01-01")
    second_index.publish("addon", "1.0", None, ["keras>=2.11"])
    configure({variable: second_index.url})
    installed = packages(index.recipe(packages=("addon",)))
    assert (installed["addon"], installed["keras"]) == ("1.0", "2.11.0")


@pytest.mark.parametrize(("is_copy", "expected"), [(True, "2.10.0"), (False, "2.11.0")])
def test_a_copy_of_a_public_package_on_pips_extra_index_keeps_the_cutoff_date(
    index, second_index, configure, is_copy, expected
):
    link = second_index.publish("keras", "2.11.0", None, files={"keras/private.py": ""})
    if is_copy:
        second_index.files |= index.files
        link["hashes"] = index.projects["keras"][-1]["hashes"]
    configure({"PIP_EXTRA_INDEX_URL": second_index.url})
    assert packages(index.recipe(packages=("keras",)))["keras"] == expected


def test_pips_extra_index_does_not_hide_other_versions(index, second_index, configure):
    second_index.publish("tensorflow", "2.9.1", None)
    second_index.publish("keras", "3.0.0", None)
    configure({"PIP_EXTRA_INDEX_URL": second_index.url})
    assert resolve_version("2.9") == "2.9.1"
    assert_latest_builds(index)


@pytest.mark.parametrize(
    "settings",
    [
        {"uv.toml": "[[index]]\nurl = '{path}'\nformat = 'flat'"},
        {"UV_FIND_LINKS": "wheels"},
        {"PIP_FIND_LINKS": "wheels", "PIP_NO_INDEX": "1", "PIP_INDEX_URL": "{url}"},
    ],
)
def test_a_directory_of_wheels_is_an_index(
    index, second_index, configure, tmp_path, monkeypatch, settings
):
    index.publish("tensorflow", "2.9.0", None, python="3.7")
    write_wheels(index, tmp_path / "wheels")
    monkeypatch.chdir(tmp_path)
    configure({"UV_DEFAULT_INDEX": None if "PIP_NO_INDEX" in settings else second_index.url})
    configure(settings, path=tmp_path / "wheels", url=second_index.url)
    assert packages(index.recipe(resolve_version("latest")))["tensorflow"] == "2.10.0"
    assert not ("PIP_NO_INDEX" in settings and second_index.requests)


def test_a_remote_find_links_page_is_an_index(index, second_index, configure):
    index.html = True
    configure({"UV_DEFAULT_INDEX": second_index.url, "UV_FIND_LINKS": f"{index.url}tensorflow/"})
    assert resolve_version("latest") == "2.10.0"


@pytest.mark.parametrize("filename", ["pyproject.toml", "uv.toml"])
def test_the_working_directorys_uv_settings_are_ignored(index, tmp_path, monkeypatch, filename):
    table = "[tool.uv]\n" if filename == "pyproject.toml" else ""
    (tmp_path / filename).write_text(table + "override-dependencies = ['keras==2.11.0']")
    monkeypatch.chdir(tmp_path)
    assert_latest_builds(index)


@pytest.mark.parametrize(
    "settings", [{"UV_EXCLUDE_NEWER": "2020-01-01"}, {"uv.toml": "exclude-newer = '2020-01-01'"}]
)
def test_the_users_cutoff_date_does_not_change_latest(index, configure, settings):
    configure(settings)
    assert resolve_version("latest") == "2.10.0"


@pytest.mark.parametrize(
    ("expected", "overridden"),
    [
        ({"uv.toml": "index-url = '{url}'"}, {"pip.conf": "[global]\nindex-url = {url}"}),
        ({"PIP_INDEX_URL": "{url}"}, {"uv.toml": "[[index]]\nurl = '{url}'\ndefault = true"}),
        ({"UV_INDEX_URL": "{url}"}, {"PIP_INDEX_URL": "{url}"}),
        (
            {"pip.conf": "[install]\nindex_url = {url}"},
            {"uv.toml": "index-url = '{url}'", "UV_NO_CONFIG": "1"},
        ),
    ],
)
def test_the_default_index_follows_the_documented_precedence(
    index, second_index, configure, expected, overridden
):
    configure({"UV_DEFAULT_INDEX": None} | expected, url=index.url)
    configure(overridden, url=second_index.url)
    assert (resolve_version("latest"), second_index.requests) == ("2.10.0", [])


def test_the_public_index_is_searched_last_even_as_pips_extra_index(
    own_cache, second_index, configure
):
    from repro.environments.index import get_index_configuration

    (public_url,) = get_index_configuration().locations  # This makes no request.
    configure({"PIP_INDEX_URL": second_index.url, "PIP_EXTRA_INDEX_URL": f"{public_url}/"})
    variables = get_index_configuration().variables
    assert (variables["UV_INDEX"], variables["UV_DEFAULT_INDEX"]) == (second_index.url, public_url)
