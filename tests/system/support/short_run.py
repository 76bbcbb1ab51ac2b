"""`pytest --short`, which CI runs, leaves out what this table says. The release check runs all."""

import pytest

# One of each way that frames are linked.
LINKINGS = ["3.10", "3.11", "3.12", "3.14t", "3.15"]

# The versions that a slow test keeps; with none, it is left out. A test that is not here keeps all,
# as those of stacks, lines, the walker and exact counts must.
KEPT_VERSIONS = {
    "test_install.py": {"test_pip_puts_a_working_command_on_path": []},
    "test_hosts.py": {
        name: []
        for name in [
            "test_nuitka",
            "test_pyinstaller",
            "test_pypy",
            "test_uwsgi",
            "test_mod_wsgi",
            "test_celerys_workers_have_their_titles",
        ]
    },
    "test_record_accuracy.py": {
        "test_an_exact_engine_shows_no_impossible_stack": LINKINGS,
        "test_peek_marks_what_it_cannot_confirm": LINKINGS,
    },
    "test_native_stacks.py": {"test_callbacks_interleave": [*LINKINGS, "3.8", "3.13", "system"]},
    "test_hooks.py": {
        "test_objects_are_charged_one_by_one_and_once": LINKINGS,
        "test_any_of_pythons_allocators_serves": ["3.14t"],
        "test_a_block_outlasts_the_renumbering_of_a_rolling_recording": [],
    },
    "test_timer_neighbours.py": {"test_a_go_runtime_in_the_process": []},
    "test_dump_verdicts.py": {
        "test_pools_and_forks": ["3.8", "3.14t"],
        "test_a_healthy_program_never_gets_a_fault": ["3.14t"],
    },
    "test_count_launch.py": {"test_the_program_sees_nothing": LINKINGS},
    "test_view_memory.py": {"test_many_changes_make_longer_steps_that_are_still_exact": []},
    "test_view_moving.py": {
        "test_a_pattern_that_never_ends_is_given_up": [],
        "test_an_address_chooses_no_thread_or_file_of_another_profile": [],
    },
    "test_sandboxes.py": {
        f"test_gvisor_{name}": []
        for name in [
            "a_launch_gives_true_times",
            "a_stop_is_not_taken_for_a_death",
            "the_threads_of_a_child_are_not_children",
            "no_stack_is_impossible",
            "doctor_tells_what_is_refused_before_a_launch",
            "a_running_process_is_read_and_never_stopped",
            "a_count_is_that_of_linux",
            "a_dump_of_greenlets_gives_the_program_no_pages",
        ]
    },
    "test_record_processes.py": {"test_short_lived_workers_all_count": ["3.8", "3.14t"]},
}


def pytest_addoption(parser):
    parser.addoption("--short", action="store_true", help="leave out what short_run.py lists")


def is_kept(item):
    slow = KEPT_VERSIONS.get(item.path.name, {})
    if gone := [name for name in slow if not hasattr(item.module, name)]:
        raise pytest.UsageError(f"short_run.py lists {gone[0]}, which {item.path.name} lacks")
    versions = slow.get(item.originalname)
    return versions is None or (bool(versions) and item.callspec.params["version"] in versions)


def leave_out_slow(config, items):
    if config.getoption("short"):
        config.hook.pytest_deselected(items=[item for item in items if not is_kept(item)])
        items[:] = filter(is_kept, items)
