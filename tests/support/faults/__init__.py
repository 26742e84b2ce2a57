"""Each fault is a function of a `Rig`. One with "container" in its name needs Docker."""

from tests.support.faults import footprints, forges, runs, servers, traffic

FAULTS = {
    fault.__name__: fault
    for fault in (
        runs.model_stalls,
        runs.model_resets,
        runs.model_sends_garbage,
        runs.killed_worker,
        runs.killed_container,
        runs.full_disk,
        runs.killed_while_writing,
        runs.killed_with_containers,
        runs.killed_while_paying,
        runs.two_at_once,
        footprints.footprint_is_damaged,
        footprints.footprint_is_stale,
        footprints.footprint_is_half_written,
        traffic.outside_breaks_off,
        traffic.app_gives_up_waiting,
        traffic.gateway_dies,
        traffic.gateways_container_dies,
        servers.server_dies,
        servers.service_container_is_never_ready,
        servers.service_dies_in_its_container,
        servers.service_container_is_killed,
        forges.forge_fails,
        forges.forge_breaks_off,
    )
}
