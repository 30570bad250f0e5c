import os

from nafuda.base import machine
from nafuda.mail import wakeups


def test_a_machine_is_the_same_under_another_host_name(rename_host):
    def ids():
        return machine.machine_name(), machine.first_host_name(), machine.host_id(), wakeups.machine_id()

    before = ids()
    rename_host()
    assert ids() == before


def test_two_machines_without_a_system_id_differ_though_their_names_agree(monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "_MACHINE_ID_FILE", os.devnull)
    names = []
    for home in ("one", "two", "one"):
        monkeypatch.setenv("NAFUDA_HOME", str(tmp_path / home))
        names.append(machine.machine_name())

    assert names[0] == names[2] != names[1]
