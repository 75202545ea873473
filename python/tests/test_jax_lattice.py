"""`lattice_walk` and `lattice_ratios` against brute force, under JAX's transformations."""

import functools
import os
import re
import subprocess
import sys

import fermidet
import numpy as np
import pytest
from frameworks import Framework, need
from lattices import Problem, assert_within_tolerance, fermi_sea

jax = need("jax")
ours = __import__("fermidet.jax").jax


@pytest.fixture(params=["cpu", "cuda"])
def xp(request):
    return Framework(f"jax-{request.param}")


def assert_walked(problem, result, start, *given, dtype=np.float64):
    """One sweep's results. Returns its configurations."""
    expected = problem.walk(start, *given)
    for found, own in zip(result[:3], expected, strict=True):
        assert np.array_equal(found, own)
    psi = np.asarray(result[3]) * np.exp(result[4])
    assert_within_tolerance(psi / [problem.psi(x) for x in expected[0]], np.ones(len(psi)), dtype)
    return expected[0]


def test_sweeps_follow_brute_force(xp, rng, dtype):
    problem = Problem(rng, dtype=dtype)
    moves = problem.moves(60)
    choices, thresholds = problem.steps(moves, 3, 5, 60)
    occupied, parameters = xp(problem.occupied.astype(np.int8)), problem.parameters(xp)
    walk = jax.jit(functools.partial(ours.lattice_walk, power=1.5))
    result = walk(occupied, xp(moves), xp(choices), xp(thresholds), **parameters)
    assert (result.occupied.dtype, result.sign.dtype) == (np.int8, dtype) and not xp.host(result.info).any()
    start = problem.occupied
    for s in range(3):
        start = assert_walked(
            problem, [x[s] for x in result[:5]], start, moves, choices[s], thresholds[s], 1.5, dtype=dtype
        )
    ratios = xp.host(ours.lattice_ratios(result.occupied[-1], xp(moves), **parameters))
    assert ratios.dtype == dtype
    assert_within_tolerance(ratios, problem.ratios(start, moves), dtype)


def test_calls_of_other_shapes_leave_no_trace(xp, rng):
    for blocks, with_jastrow in [([(6, 3)], True), ([(6, 3)], False), ([(3, 0), (5, 2), (2, 2)], True)]:
        problem = Problem(rng, blocks, with_jastrow=with_jastrow)
        moves, occupied = problem.moves(20, 1), xp(problem.occupied * 1.0)
        find = functools.partial(ours.lattice_ratios, **problem.parameters(xp))
        assert_within_tolerance(find(occupied, moves[:, 0]), problem.ratios(problem.occupied, moves))
    assert find(occupied[:0], moves).shape == (0, 20) and find(occupied, moves[:0]).shape == (5, 0)
    with jax.disable_jit():
        assert_within_tolerance(find(occupied[0], moves), problem.ratios(problem.occupied, moves)[0])


def test_walkers_are_taken_in_chunks(xp, rng):
    problem = Problem(rng, dtype=np.complex64, walkers=23)
    moves = problem.moves(40, 2)
    choices, thresholds = problem.steps(moves, 2, 23, 30)
    fermidet.configure(workspace_limit=2500)
    try:
        result = ours.lattice_walk(xp(problem.occupied), moves, choices, thresholds, **problem.parameters(xp))
        ratios = xp.host(ours.lattice_ratios(result.occupied[1], moves, **problem.parameters(xp)))
    finally:
        fermidet.configure()
    start = problem.occupied
    for s in range(2):
        start = assert_walked(problem, [x[s] for x in result[:5]], start, moves, choices[s], thresholds[s], dtype="F")
    assert_within_tolerance(ratios, problem.ratios(start, moves), np.complex64)


def test_vmap_over_walkers_parameters_or_both(xp, rng):
    problems = [Problem(rng, walkers=4) for _ in range(3)]
    moves = np.array([problem.moves(30, 2) for problem in problems])
    choices, thresholds = problems[0].steps(moves[0], 3, 4, 40)
    occupied = np.array([problem.occupied for problem in problems])
    parameters = jax.tree.map(lambda *each: xp(each), *(problem.parameters() for problem in problems))

    def both(occupied, choices, thresholds, moves, parameters):
        walk = ours.lattice_walk(occupied, moves, choices, thresholds, **parameters)
        return walk, ours.lattice_ratios(walk.occupied, moves, **parameters)

    of_walkers = jax.vmap(both, (0, 0, 0, None, None))
    of_parameters = jax.vmap(jax.vmap(both), (1, 1, 1, None, None), 1)
    for function in (jax.vmap(both), jax.vmap(of_walkers), of_parameters):
        walk, ratios = jax.jit(function)(xp(occupied), choices, thresholds, moves, parameters)
        for i, problem in enumerate(problems):
            ends = assert_walked(problem, [x[i] for x in walk], occupied[i], moves[i], choices[i], thresholds[i])
            assert_within_tolerance(ratios[i], problem.ratios(ends, moves[i]))

    from_one_start = jax.vmap(both, (None, 0, 0, None, None))
    walk, _ = from_one_start(xp(occupied[0, 0]), choices[0], thresholds[0], moves[0], problems[0].parameters(xp))
    assert_walked(problems[0], walk, occupied[0, [0] * 4], moves[0], choices[0], thresholds[0])


def test_one_call_with_no_callback_and_no_derivatives(xp, rng):
    problem = Problem(rng)
    moves, parameters = problem.moves(5), problem.parameters(xp)
    find = jax.jit(jax.vmap(lambda x, parameters: ours.lattice_ratios(x, moves, **parameters), (0, None)))
    program = find.lower(xp(problem.occupied), parameters).as_text()
    assert program.count("custom_call") == program.count("custom_call @fermidet_lattice_ratios") == 1
    with pytest.raises(TypeError, match="stop_gradient"):
        jax.grad(lambda own: find(xp(problem.occupied), own).sum())(parameters)


def test_a_node_has_no_ratios_and_is_left(xp, rng):
    bonds, orbitals, energy = fermi_sea(4, 5)
    problem = Problem(rng, [(16, 5)], walkers=100)
    on_node = np.array([np.linalg.matrix_rank(orbitals[x], 1e-10) < 5 for x in problem.occupied])
    find = functools.partial(ours.lattice_ratios, moves=bonds, orbitals=xp(orbitals))
    assert on_node.any() and np.array_equal(np.isnan(find(xp(problem.occupied))).all(1), on_node)
    walk = ours.lattice_walk(xp(problem.occupied), bonds, *problem.steps(bonds, 100, 300), orbitals=xp(orbitals))
    assert_within_tolerance(-find(walk.occupied).sum(1), np.full(100, energy))


def test_bad_input_is_named_under_jit(xp, rng):
    problem = Problem(rng)
    choices, thresholds = problem.steps(range(1), 5, 3)
    good = {"occupied": problem.occupied * 1, "moves": [[0, 1]], "choices": choices, "thresholds": thresholds}
    good |= problem.parameters()
    walk = jax.jit(ours.lattice_walk)

    def run(**changed):
        arguments = {k: list(map(xp, v)) if k == "orbitals" else xp(v) for k, v in (good | changed).items()}
        return jax.block_until_ready(walk(**arguments))

    running = jax.errors.JaxRuntimeError, ValueError
    for error, cause, changed in [
        (running, "particles", {"occupied": 1 - good["occupied"]}),
        (running, "0 or 1", {"occupied": 257 * good["occupied"]}),
        (running, "symmetric", {"jastrow": np.triu(problem.jastrow)}),
        (running, "finite", {"orbitals": [np.nan * block for block in problem.orbitals]}),
        (running, "range", {"moves": [[0, 13]]}),
        (running, "range", {"moves": np.full((1, 2), 2**32 - 1, np.uint32)}),
        (running, "twice", {"moves": [[1, 1]]}),
        (running, "range", {"choices": choices + 1}),
        (ValueError, "`occupied` has shape", {"occupied": problem.occupied[:, 1:]}),
        (ValueError, "`orbitals` has shape", {"orbitals": [block.T for block in problem.orbitals]}),
        (ValueError, "`choices` has shape", {"choices": choices.T}),
        (ValueError, "`thresholds` has shape", {"thresholds": thresholds[0]}),
        (ValueError, "`moves` has shape", {"moves": [0, 1]}),
        (TypeError, "`moves` has type", {"moves": [[0.0, 1.0]]}),
        (TypeError, "`jastrow` has type", {"jastrow": 1j * problem.jastrow}),
    ]:
        with pytest.raises(error, match=cause):
            run(**changed)
    assert_walked(problem, run(), problem.occupied, np.array([[[0, 1]]]), choices, thresholds)
    assert fermidet.INFO_REFUSED in run(thresholds=np.nan * thresholds).info


def check_sharding(axis_type):
    jax.config.update("jax_enable_x64", True)
    spec = jax.sharding.PartitionSpec
    mesh = jax.make_mesh((2, 2), ("x", "y"), (axis_type,) * 2, devices=jax.devices("cpu"))
    problem = Problem(np.random.default_rng(1), walkers=24)
    moves, parameters = problem.moves(30, 2), problem.parameters()
    choices, thresholds = problem.steps(moves, 24, 20)
    ends = problem.walk(problem.occupied, moves, choices, thresholds)[0]

    def both(occupied, choices, thresholds):
        walk = ours.lattice_walk(occupied, moves, choices, thresholds, **parameters)
        return walk.occupied, ours.lattice_ratios(walk.occupied, moves, **parameters)

    by_hand = jax.shard_map(both, mesh=mesh, in_specs=spec("x"), out_specs=spec("x"))
    for function, shape, axes, shard in [
        (both, (24,), spec(("x", "y")), (6,)),
        (both, (24,), spec("y"), (12,)),
        (both, (4, 6), spec("x", "y"), (2, 3)),
        (jax.vmap(both, 1, 1), (4, 6), spec("x", "y"), (2, 3)),
        (by_hand, (24,), spec("x"), (12,)),
    ]:
        given = [x.reshape(*shape, -1) for x in (problem.occupied, choices, thresholds)]
        given = jax.device_put(given, jax.sharding.NamedSharding(mesh, axes))
        with jax.set_mesh(mesh):
            compiled = jax.jit(function).lower(*given).compile()
            occupied, ratios = compiled(*given)
        assert not re.search("all-gather|all-reduce|all-to-all|collective-permute", compiled.as_text())
        assert ratios.sharding.shard_shape(ratios.shape)[:-1] == shard
        assert np.array_equal(np.reshape(np.asarray(occupied), (24, -1)), ends)
        assert_within_tolerance(np.asarray(ratios).reshape(24, -1), problem.ratios(ends, moves))


def test_walkers_stay_sharded():
    """JAX fixes its devices at the start, so this is a new process."""
    settings = {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": "--xla_force_host_platform_device_count=4"}
    subprocess.run([sys.executable, __file__], env=os.environ | settings, check=True)


if __name__ == "__main__":
    check_sharding(jax.sharding.AxisType.Auto)
    check_sharding(jax.sharding.AxisType.Explicit)
