import os

import pytest

from nafuda.git import project_keys, repository


def found_root(start, project):
    known = project_keys.keys(str(project))
    return next((each.root for each in project_keys.candidates(str(start)) if each.key in known), None)


def test_a_project_without_git_is_found_from_a_subfolder_and_through_a_link(folder):
    folder.write("src/api/app.py", "")
    link = folder.path.parent / "link"
    link.symlink_to(folder.path / "src")

    assert found_root(link / "api", folder.path) == str(folder.path)
    assert project_keys.keys(str(folder.path)) == [str(folder.path)]


def test_a_worktree_shares_an_uncommitted_project_and_git_is_not_started(repo, forbid_programs):
    repo.commit("app/src/main.py")
    tree = repo.worktree("feature")
    repo.write("app/.nafuda/config.toml", "")
    forbid_programs()

    assert found_root(tree.path / "app/src", repo.path / "app") == str(tree.path / "app")
    assert found_root(tree.path, repo.path / "app") is None


def test_a_clone_is_not_taken_for_its_origin(repo):
    assert found_root(repo.clone("copy").path, repo.path) is None


def test_a_repository_inside_a_worktree_belongs_to_the_project_around_it(repo):
    tree = repo.worktree("feature")
    tree.git("init", "vendor/lib")

    assert found_root(tree.path / "vendor/lib", repo.path) == str(tree.path)


def test_the_search_stops_at_the_nearest_marked_folder(repo):
    repo.write(".nafuda/config.toml", "")
    repo.write("inner/.nafuda/config.toml", "")

    assert found_root(repo.path / "inner", repo.path) is None
    assert project_keys.find_configured_root(str(repo.path / "inner/.nafuda")) == str(repo.path / "inner")


def test_a_new_project_goes_to_the_marked_root_or_the_top_level_or_here(folder):
    folder.write("a/b/file", "")
    start = str(folder.path / "a/b")
    assert project_keys.default_root(start) == start
    folder.git("init")
    assert project_keys.default_root(start) == str(folder.path)
    folder.write("a/.nafuda/config.toml", "")
    assert project_keys.default_root(start) == str(folder.path / "a")


def test_a_worktree_whose_repository_is_gone_is_a_plain_folder(folder):
    folder.write(".git", "gitdir: ../nowhere/.git/worktrees/shop\n")

    assert project_keys.keys(str(folder.path)) == [str(folder.path)]
    assert folder.checkout.branch() is None


def test_a_folder_whose_name_is_not_utf8_has_a_key_that_can_be_stored(folder):
    odd = folder.path / os.fsdecode(b"caf\xe9")

    assert project_keys.keys(str(odd))[0].encode().endswith(b"caf\\xe9")


@pytest.mark.parametrize(
    ("url", "spelled"),
    [
        ("git@GitHub.com:Acme/shop.git", "github.com/Acme/shop"),
        ("https://me:hunter2@example.com:8443/acme/team/shop.git/", "example.com/acme/team/shop"),
        ("ssh://git@example.com:22/acme/shop", "example.com/acme/shop"),
        ("/srv/git/shop.git", None),
        ("file:///srv/git/shop.git", None),
        ("../odd:name", None),
    ],
)
def test_origin_is_spelled_as_host_and_path(folder, url, spelled):
    folder.git("init")
    assert repository.origin_address(str(folder.path)) is None
    folder.git("remote", "add", "origin", url)
    assert repository.origin_address(str(folder.path)) == spelled
