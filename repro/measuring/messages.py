"""The sentence for each reason and estimate. Decisions use the codes, which are stable."""

from repro.child.records import Estimate, Reason

UNTRACED = "the allocator of this TensorFlow cannot be traced"
_UNKNOWABLE = "depends on a value that a kernel computes, which the simulator cannot know"
_CLOSED = "the network is closed, which --network or `network = true` in a manifest opens"

REASONS = {
    # The script failed.
    "script_error": "{}",
    "no_report": "the process exited with status {} and wrote no probe report",
    "signal": "the process was ended by {}",
    "killed": "the process was ended by SIGKILL (did the host run out of memory?)",
    "timeout": "the workload exceeded its timeout of {} s",
    "output_limit": "the workload was stopped after {} of output",
    # It failed, perhaps because of how it was run.
    "refused_write": "it failed, perhaps because it is kept from changing real files: {}",
    "closed_network": f"it failed, perhaps because {_CLOSED}: {{}}",
    "closed_network_timeout": f"{{}}, perhaps because {_CLOSED}",
    "synthetic_value_error": "it failed after {1} read a computed value, which is not real: {0}",
    # The simulator cannot tell.
    "unmodelled_call": "the simulator does not model {}",
    "value_dependent": f"{{}} {_UNKNOWABLE}",
    "largest_size_oom": f"{{}} {_UNKNOWABLE}, and only at its largest does it run out",
    "scenario_oom": f"what it does after {{}} {_UNKNOWABLE}, and with {{}} it runs out",
    "scenario_need": f"what it does after {{}} {_UNKNOWABLE}, and with {{}} it needs more",
    "scenario_failed": "with {1}, {0}",
    "near_limit": "it needs {} of the pool; above {}, real cards have failed",
    # It could not be run or measured.
    "not_run": "{}",
    "cannot_confine": (
        "it was not run, since what it saves could replace your real files: {}. "
        "Where nothing can be lost, set REPRO_UNCONFINED=1"
    ),
    "patch_mismatch": "{}",
    "keras_backend": (
        "Keras is on its {} backend, and repro measures only TensorFlow's memory; "
        "set KERAS_BACKEND=tensorflow"
    ),
    "several_gpus": (
        "{}, and a run has one card. Give it one GPU and one replica's share of the batch"
    ),
    "logical_devices": "the workload splits the card into several logical devices",
    "concurrent_processes": (
        "several of its processes used the GPU at once, and each had the whole cap"
    ),
    "unprobed_process": "a process of the script's that did not load the probe used the GPU",
    "gpu_unused": "the workload never used the GPU device",
    "card_starved": "the card could not supply the pool: {}something else holds its memory",
    "cap_not_applied": "the pool was not the cap: it had {}, under a cap of {}",
    "cap_exceeded": "TensorFlow used {} of a pool of {}",
    "no_statistics": "the peak is unknown: this allocator keeps no statistics",
    "log_incomplete": f"a caught failure could have gone unseen: {UNTRACED}, and {{}}",
    "host_memory_pressure": "the host ran short of memory",
    "cancelled": "its result is no longer needed",
}
VALUE_REASONS = ("value_dependent", "largest_size_oom", "scenario_oom", "scenario_need")
"""The codes for which a fixed bound in the script, or a real card, would give an answer."""

_ESTIMATES = {
    "library_model": "{}",
    "largest_size": "{}, taken as the largest possible",
    "split_clusters": (
        "XLA's automatic clusters: the worse of shape arithmetic on the host and in XLA"
    ),
    "finite_values": "checks for NaN and infinity, taken as passed",
    "loop_bound": "a loop that ends on a computed value, taken to run to its other bound",
    "one_card": "that {} has one card: on several, each would take a share of the batch",
    "context_size": "the size of the CUDA context, which sets the pool when there is no cap",
    "whole_card": "reserved bytes, from the whole card's use: NVML did not name the process",
    "unchecked_children": (
        "that each child which loaded the driver without the probe left the GPU alone"
    ),
    "values_read": "computed values that Python read: {}",
    "worst_scenario": "the worst of its runs, with {}",
}


def format_reason(reason: Reason) -> str:
    return REASONS[reason.code].format(*reason[1:])


def format_estimate(estimate: Estimate) -> str:
    return _ESTIMATES[estimate.kind].format(estimate.subject)
