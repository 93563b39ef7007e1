"""What can be rebuilt is given up before anything is refused, and loads give way to requests."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support import mlir, serving, versions, workloads
from tests.support.peers import MIB
from tests.support.programs import wait_until
from tests.support.serving import count_to, metric, output, refusal, request

# Its result is n by n by 16, so it fits the budget only for a small n.
TOO_WIDE = workloads.function(
    "tensor<?x16xf32>",
    "tensor<?x?x16xf32>",
    """%n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x16xf32>) -> tensor<i32>
  %side = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
  %width = stablehlo.constant dense<16> : tensor<1xi32>
  %shape = stablehlo.concatenate %side, %side, %width, dim = 0
    : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
  %y = stablehlo.dynamic_broadcast_in_dim %x, %shape, dims = [1, 2]
    : (tensor<?x16xf32>, tensor<3xi32>) -> tensor<?x?x16xf32>""",
)


def evictions(server, kind):
    return metric(server, f'tensord_evictions_total{{kind="{kind}"}}')


def smooth(server, model, length):
    x = np.random.default_rng(length).integers(9, size=(length, 16))
    answer = output(server.post(f"/v2/models/{model}/infer", request(x.tolist(), x.shape)))
    np.testing.assert_allclose(np.reshape(answer, x.shape), workloads.smoothing_answer(x), 1e-5)


def count(server, model, limit):
    assert output(server.post(f"/v2/models/{model}/infer", count_to(limit))) == [limit]


def load(server, model):
    return server.post(f"/v2/repository/models/{model}/load", {})


def test_plans_give_way_to_new_shapes_and_to_other_models(start, repository):
    """Each plan has a constant of 1 MiB."""
    for name in ("first", "second"):
        serving.add_model(repository, name, workloads.SMOOTHING)
    serving.add_model(repository, "large", workloads.large_workspace(6 * MIB))
    server = start("--memory-budget=8MiB", "--threads=2")
    compiles = metric(server, "tensord_compiles_total")
    for model, length in itertools.product(["first", "second"], range(512, 522)):
        smooth(server, model, length)
    assert evictions(server, "plan") >= 20 - 8
    smooth(server, "second", 521)
    assert metric(server, "tensord_compiles_total") == compiles + 20
    count(server, "large", 3)
    smooth(server, "first", 512)


def test_a_request_that_can_never_fit_evicts_nothing(start, repository):
    serving.add_model(repository, "smoothing", workloads.SMOOTHING)
    serving.add_model(repository, "large", workloads.large_workspace(6 * MIB))
    workloads.add_tables(repository, "tables", 5)
    server = start("--memory-budget=10MiB", "--threads=2")
    smooth(server, "smoothing", 512)
    before = evictions(server, "plan")
    assert "--memory-budget" in refusal(server.post("/v2/models/large/infer", count_to(1)), 503)
    assert evictions(server, "plan") == before


@pytest.mark.parametrize("clients", [1, 8])
def test_models_whose_workspaces_do_not_fit_together_all_answer(start, repository, clients):
    names = [f"large{i}" for i in range(8)]
    for name in names:
        serving.add_model(repository, name, workloads.large_workspace(7 * MIB))
    server = start("--memory-budget=20MiB", "--threads=2")
    with ThreadPoolExecutor(clients) as threads:
        list(threads.map(lambda name: count(server, name, 20_000), names * 2))
    assert evictions(server, "workspace") >= 6


def test_a_run_that_waits_for_memory_is_not_passed_over(start, repository):
    """It fits only when neither of two busy models is running."""
    sizes = {"left": 6, "right": 6, "large": 15}
    for name, size in sizes.items():
        serving.add_model(repository, name, workloads.large_workspace(size * MIB))
    server = start("--memory-budget=20MiB", "--threads=4")
    is_over = threading.Event()

    def keep_busy(name):
        while not is_over.is_set():
            count(server, name, 20_000)

    with ThreadPoolExecutor(4) as threads:
        busy = threads.map(keep_busy, ["left", "right"] * 2)
        try:
            for limit in range(3):
                count(server, "large", limit)
        finally:
            is_over.set()
        list(busy)


def test_a_run_that_waits_for_an_endless_one_holds_up_nobody(start, repository):
    for name, size in {"endless": 10, "large": 11, "other": 4}.items():
        serving.add_model(repository, name, workloads.large_workspace(size * MIB))
    server = start("--memory-budget=20MiB", "--request-timeout-secs=0")
    with serving.send(server, "endless", count_to(workloads.FOREVER)) as endless:
        wait_until(lambda: metric(server, "tensord_memory_available_bytes") < 11 * MIB)
        with serving.send(server, "large", count_to(2)) as waiting:
            serving.wait_for_queue(server, "large", 1)
            for limit in range(20):
                count(server, "other", limit)
            endless.close()
            assert output(serving.receive(waiting)) == [2]


def test_a_new_version_must_run_shapes_whose_plans_were_evicted(start, repository):
    serving.add_model(repository, "m", workloads.SMOOTHING)
    serving.add_model(repository, "large", workloads.large_workspace(7 * MIB))
    server = start("--memory-budget=8MiB", "--threads=2")
    smooth(server, "m", 600)
    count(server, "large", 1)
    assert evictions(server, "plan") == 1
    mlir.write_model(repository, "m", TOO_WIDE, 2)
    versions.wait_for_reason(server, "m", 2, "served lately")
    smooth(server, "m", 600)


def test_a_load_gives_way_while_it_runs_a_sample(start, repository):
    """The sample never ends, and its workspace leaves no room for the other model's."""
    for name in ("busy", "sampled"):
        serving.add_model(repository, name, workloads.large_workspace(12 * MIB))
    samples = {"x0.npy": np.array(workloads.FOREVER), "y0.npy": np.array([0])}
    versions.write_files(repository / "sampled/1/samples/endless", samples)
    flags = ["--model-control-mode=explicit", "--load-model=busy", "--compile-timeout-secs=1000"]
    server = start("--memory-budget=20MiB", "--request-timeout-secs=0", *flags)
    with ThreadPoolExecutor(1) as threads:
        loading = threads.submit(load, server, "sampled")
        wait_until(lambda: metric(server, "tensord_memory_available_bytes") < 10 * MIB)
        wait_until(lambda: server.post("/v2/models/busy/infer", count_to(1)).status == 200)
    assert "beside the requests" in loading.result().json()["error"]


def test_metrics_are_served_when_a_run_leaves_no_room(start, repository):
    """One server shows what the run and a scrape need together. The next has a little less."""
    for i in range(20):
        serving.add_model(repository, f"counter{i}", serving.COUNTER)
    serving.add_model(repository, "large", workloads.large_workspace(32 * MIB))
    roomy = start("--threads=2")
    count(roomy, "large", 1)
    scrape_size = len(roomy.get("/metrics").body)
    budget = int(metric(roomy, "tensord_memory_in_use_bytes")) - scrape_size // 2
    server = start(f"--memory-budget={budget}", "--threads=2")
    with serving.send(server, "large", count_to(workloads.FOREVER)):
        wait_until(lambda: metric(server, "tensord_memory_in_use_bytes") > budget, "an overdraft")


def test_an_idle_workspace_goes_back_to_the_system(start, repository):
    serving.add_model(repository, "large", workloads.large_workspace(64 * MIB))
    server = start()
    count(server, "large", 1)
    resident = server.resident_bytes()
    assert metric(server, "tensord_memory_in_use_bytes") > 64 * MIB
    wait_until(lambda: server.resident_bytes() < resident - 60 * MIB, "memory to go back")
    wait_until(lambda: metric(server, "tensord_memory_in_use_bytes") < MIB, "it to count as free")
    count(server, "large", 2)


@pytest.mark.long
def test_large_plans_go_when_idle_except_the_latest(start, repository):
    serving.add_model(repository, "smoothing", workloads.SMOOTHING)
    server = start()
    for length in (20, 1500, 1501, 1502):
        smooth(server, "smoothing", length)
    wait_until(lambda: evictions(server, "plan") == 2, "two evictions")
    compiles = metric(server, "tensord_compiles_total")
    for length in (20, 1502):
        smooth(server, "smoothing", length)
    assert metric(server, "tensord_compiles_total") == compiles


def test_a_load_gives_way_to_requests_and_takes_idle_memory(start, repository):
    """The weights fit the budget only without the other model's workspace."""
    serving.add_model(repository, "busy", workloads.large_workspace(12 * MIB))
    workloads.add_tables(repository, "tables", 16)
    flags = ["--model-control-mode=explicit", "--load-model=busy", "--threads=2"]
    server = start("--memory-budget=24MiB", *flags)
    count(server, "busy", 1)
    with ThreadPoolExecutor(1) as threads:
        loading = threads.submit(load, server, "tables")
        while not loading.done():
            count(server, "busy", 1)
    assert "--memory-budget" in loading.result().json()["error"]
    assert load(server, "tables").status == 200
    assert output(server.post("/v2/models/tables/infer", count_to(0))) == [16]
