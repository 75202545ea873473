"""`fermidet.netket` against NetKet itself. test_netket.py runs these."""

import functools
import re
import warnings

import fermidet.netket as ours
import flax
import jax
import netket as nk
import numpy as np
import pytest
from fermidet.netket._fallback import fall_back
from frameworks import need, random
from lattices import assert_frequencies, assert_within_tolerance, pfaffian

pytestmark = pytest.mark.filterwarnings("error::fermidet.netket.FallbackWarning", "ignore::UserWarning:netket")

jax.config.update("jax_disable_most_optimizations", True)  # nearly all the time here goes to compiling

GRAPH = nk.graph.Chain(5)
HILBERT = nk.hilbert.SpinOrbitalFermions(5, s=1 / 2, n_fermions_per_spin=(2, 2))
HUBBARD = nk.operator.FermiHubbardJax(HILBERT, GRAPH, U=4.0)
UNEQUAL = nk.hilbert.SpinOrbitalFermions(5, s=1 / 2, n_fermions_per_spin=(3, 2))
MIXED = nk.hilbert.SpinOrbitalFermions(5, s=1 / 2, n_fermions=4)
MODELS = {
    "restricted": nk.models.Slater2nd(HILBERT),
    "unrestricted": nk.models.Slater2nd(UNEQUAL, restricted=False, param_dtype=complex),
    "generalised": nk.models.Slater2nd(MIXED, generalized=True, restricted=False, param_dtype=complex),
    "jastrow": ours.JastrowSlater(HILBERT, GRAPH, d_max=2, param_dtype=complex),
    "pfaffian": ours.JastrowPfaffian(HILBERT, GRAPH),
}


@pytest.fixture(autouse=True)
def warn_afresh():
    fall_back.cache_clear()


@functools.cache
def variables_of(model):
    shapes, rng = jax.eval_shape(model.init, jax.random.key(0), np.zeros(10, np.int8)), np.random.default_rng(3)
    return jax.tree.map(lambda x: 0.4 * random(rng, x.shape, x.dtype), shapes)


def state_of(model, sampler=ours.MetropolisFermionHop, state=ours.MCState, **options):
    """It discards as many samples as it keeps, so that one program takes both."""
    chains = sampler(model.hilbert, graph=GRAPH, n_chains=8)
    return state(
        chains, model, variables=variables_of(model), n_samples=64, seed=1, **{"n_discard_per_chain": 8} | options
    )


def with_netkets(state):
    """NetKet's own state, on the same samples."""
    stock = nk.vqs.MCState(state.sampler, state.model, variables=state.variables, n_samples=64)
    stock._samples = state.samples
    return stock


def assert_same_local_values(state, operator):
    found, expected = (own.local_estimators(operator).data for own in (state, with_netkets(state)))
    assert found.dtype == expected.dtype and np.any(expected)
    assert_within_tolerance(found, np.asarray(expected))


def assert_same_trees(found, expected):
    jax.tree.map(lambda x, y: assert_within_tolerance(x, np.asarray(y)), found, expected)


def many_terms(hilbert, kind=nk.operator.FermionOperator2ndJax, further=()):
    """Complex hopping, repulsion, spin exchange, pair hopping, hops that watch other modes, and a constant."""
    terms = [*further]
    for i, j in [*GRAPH.edges(), *(edge[::-1] for edge in GRAPH.edges())]:
        k, (up_i, up_j) = next(site for site in range(5) if site not in (i, j)), (i + 5, j + 5)
        terms += [f"{i}^ {j}", f"{up_i}^ {up_j}", f"{i}^ {i} {up_j}^ {up_j}", f"{i}^ {i} {j}^ {j}"]
        terms += [
            f"{up_i}^ {i} {j}^ {up_j}",
            f"{i}^ {up_i}^ {up_j} {j}",
            f"{i}^ {k} {k}^ {j}",
            f"{i}^ {up_i}^ {up_i} {j}",
        ]
    terms += ["0^ 3^ 1 4", "7^ 6^ 9 5"]
    return kind(hilbert, terms, random(np.random.default_rng(5), len(terms), complex), constant=0.7)


@functools.cache
def collected(hilbert):
    """The form that the drivers turn an operator into."""
    operator = many_terms(hilbert, further=["0^ 5", "8^ 2", "1^ 2^ 7 9"] if hilbert is MIXED else []).collect()
    assert type(operator).__name__.startswith("ParticleNumber")
    return operator


@pytest.mark.parametrize("name", MODELS)
def test_local_energies_equal_netkets(name):
    state = state_of(MODELS[name])
    assert_same_local_values(state, collected(state.hilbert))


@pytest.mark.parametrize("name", ["unrestricted", "generalised"])
def test_derivatives_equal_netkets(name):
    state = state_of(MODELS[name])
    derivatives = (jax.jit(jax.jacrev(own, holomorphic=True)) for own in (state._apply_fun, state.model.apply))
    assert_same_trees(*(own(state.variables, state.samples[0]) for own in derivatives))


def test_every_form_of_operator():
    state = state_of(MODELS["jastrow"])
    products = many_terms(HILBERT, further=["4 4^", "0^ 1 2^ 3 5^ 6", "0^ 1^ 5^ 7^ 2 3 8 9", "0^ 0^ 1 2"])
    every = HILBERT.all_states()
    psi, rows = np.exp(state.log_value(every)), HILBERT.states_to_numbers(state.samples)
    matrix = products.to_dense()
    for operator, dense in [
        (products, matrix),
        (products.to_numba_operator(), matrix),
        (nk.operator.SumOperator(HUBBARD, products, coefficients=[2.0, 1j]), 2 * HUBBARD.to_dense() + 1j * matrix),
        (nk.operator.FermionOperator2nd(HILBERT, ["3^ 3"], [2.0]), np.diag(2.0 * every[:, 3])),
        (nk.operator.FermionOperator2nd(HILBERT, ["0^ 5", "1^ 2^"], [1.0, 1.0]), 0 * matrix),  # these leave the space
    ]:
        assert_within_tolerance(state.local_estimators(operator).data, (dense @ psi / psi)[rows])
    products *= 3
    assert_within_tolerance(state.local_estimators(products).data, (3 * matrix @ psi / psi)[rows])


def test_the_jastrow_factor_is_as_documented():
    model, every = MODELS["jastrow"], np.asarray(HILBERT.all_states())
    parameters = variables_of(model)["params"]
    sites = every.nonzero()[1].reshape(-1, 4) % 5
    distances = np.array(GRAPH.distances())[sites[:, :, None], sites[:, None]]
    costs = np.triu(parameters["jastrow"].real[distances], 1).sum((1, 2))
    expected = jax.jit(nk.models.Slater2nd(HILBERT).apply)({"params": parameters["slater"]}, every) - costs
    assert_within_tolerance(np.exp(jax.jit(model.apply)({"params": parameters}, every)), np.exp(expected))


def test_the_pfaffian_is_as_documented_and_has_derivatives():
    model, every = MODELS["pfaffian"], np.asarray(HILBERT.all_states(), bool)
    entries, upper = variables_of(model)["params"]["pairing"], np.zeros((10, 10))
    upper[np.triu_indices(10, 1)] = entries

    def amplitudes(own):
        return jax.numpy.exp(model.apply({"params": {"pairing": own, "jastrow": np.zeros(2)}}, every))

    # Scaling the pairing of four particles scales the Pfaffian by the square.
    expected = np.array([pfaffian((upper - upper.T)[x][:, x]) for x in every])
    assert_same_trees(jax.jit(lambda own: jax.jvp(amplitudes, (own,), (own,)))(entries), (expected, 2 * expected))


@pytest.mark.parametrize("name, power", [("jastrow", 2), ("generalised", 1), ("pfaffian", 2)])
def test_sampled_frequencies_and_counts(name, power):
    model = MODELS[name]
    hops = (
        {"graph": GRAPH} if name != "generalised" else {"clusters": [(a, b) for a in range(10) for b in range(a + 1)]}
    )
    options = {"n_chains": 2000, "sweep_size": 150, "machine_pow": power, **hops}
    sampler, variables, every = (
        ours.MetropolisFermionHop(model.hilbert, **options),
        variables_of(model),
        model.hilbert.all_states(),
    )
    # So many steps take several rounds of random numbers, and a shorter one. The first pass only settles the chains.
    state = sampler.init_state(model, variables, 1)
    for _ in range(2):
        state = sampler.reset(model, variables, state)
        (samples, log_probabilities), state = sampler.sample(
            model, variables, state=state, chain_length=19, return_log_probabilities=True
        )
    assert samples.shape == (2000, 19, 10) and samples.dtype == np.int8 and np.array_equal(samples[:, -1], state.σ)
    logarithms = power * np.asarray(jax.jit(model.apply)(variables, every).real)
    assert_within_tolerance(log_probabilities, logarithms[model.hilbert.states_to_numbers(samples)])
    assert_frequencies(samples[:, ::9], np.asarray(every), np.exp(logarithms))

    # In equilibrium, a hop between x and y is tried as often as x is met, and taken as often as the rarer of the two.
    every, pairs = np.asarray(every), np.asarray(sampler.rule.clusters)
    weights = np.exp(logarithms) / np.exp(logarithms).sum()
    linked = (abs(every[:, None] - every)[:, :, None] == np.eye(10)[pairs].sum(1)).all(-1).any(-1)
    tried, taken = (linked * weights).sum(), (linked * np.minimum.outer(weights, weights)).sum()
    assert abs(state.acceptance / (taken / tried) - 1) < 0.01
    assert abs(state.n_steps / (2000 * 19 * 150) / (tried / linked.sum(1).mean()) - 1) < 0.01


@pytest.mark.parametrize("chunk_size", [None, 8])
def test_chunks_and_devices(chunk_size):
    state = state_of(MODELS["restricted"], chunk_size=chunk_size)
    energies = state.local_estimators(HUBBARD).data
    for array in (state.samples, state.sampler_state.σ, energies):
        assert array.sharding.shard_shape(array.shape)[0] == 8 // jax.device_count()
    found, expected = (own.expect_and_grad(HUBBARD) for own in (state, with_netkets(state)))
    assert_same_trees((found[0].mean, found[1]), (expected[0].mean, expected[1]))

    samples, arguments = nk.vqs.get_local_kernel_arguments(state, HUBBARD)
    kernel = functools.partial(
        nk.vqs.get_local_kernel(state, HUBBARD, chunk_size), state._apply_fun, chunk_size=chunk_size
    )
    for program in (
        jax.jit(kernel).lower(state.variables, samples, arguments),
        jax.jit(lambda own: state.sampler.sample(state.model, state.variables, state=own)).lower(state.sampler_state),
    ):
        text = program.compile().as_text()
        assert "fermidet_lattice" in text and not re.search("all-gather|all-to-all|callback|lapack", text)


def test_the_drivers_find_the_free_ground_state():
    free = nk.operator.FermiHubbardJax(HILBERT, nk.graph.Chain(5, pbc=False), U=1e-9)
    state = state_of(MODELS["restricted"])
    nk.driver.VMC(free, nk.optimizer.Sgd(0.01), variational_state=state).run(5, show_progress=False)
    nk.driver.VMC_SR(free, nk.optimizer.Sgd(0.1), variational_state=state, diag_shift=0.01).run(
        150, show_progress=False
    )
    energy = state.expect(free)
    assert abs(energy.mean + 2 * (3**0.5 + 1)) < 1e-6 and energy.variance < 1e-6


def test_checkpoints_go_on_alike_and_cross_over():
    state = state_of(MODELS["restricted"])
    state.sample()
    state.reset()
    saved = flax.serialization.to_bytes(state)
    restored = flax.serialization.from_bytes(state_of(MODELS["restricted"], n_discard_per_chain=1), saved)
    assert type(restored) is ours.MCState and np.array_equal(restored.samples, state.samples)
    stock = flax.serialization.from_bytes(
        state_of(MODELS["restricted"], nk.sampler.MetropolisFermionHop, nk.vqs.MCState), saved
    )
    assert np.array_equal(
        flax.serialization.from_bytes(restored, flax.serialization.to_bytes(stock)).samples, state.samples
    )


def test_a_saved_state_goes_on_alike(tmp_path):
    nqxpack = need("nqxpack")
    state = state_of(MODELS["jastrow"])
    nqxpack.save(state, tmp_path / "state.nk")
    restored = nqxpack.load(tmp_path / "state.nk")
    assert (type(restored), type(restored.sampler)) == (ours.MCState, ours.MetropolisFermionHop)
    assert np.array_equal(restored.samples, state.samples)


def fallbacks(work):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        work()
    return [str(warning.message) for warning in caught if warning.category is ours.FallbackWarning]


def test_another_model_goes_through_netket_and_says_so_once():
    class Scaled(nk.models.Slater2nd):
        def __call__(self, x):
            return super().__call__(x) + 0.3 * x[..., 0]

    def work():
        state, stock = (
            state_of(Scaled(HILBERT)),
            state_of(Scaled(HILBERT), nk.sampler.MetropolisFermionHop, nk.vqs.MCState),
        )
        assert np.array_equal(state.samples, stock.samples)
        assert np.array_equal(state.local_estimators(HUBBARD).data, stock.local_estimators(HUBBARD).data)

    (message,) = fallbacks(work)
    assert "Scaled" in message


def test_another_operator_goes_through_netket_and_says_so_once():
    state = state_of(MODELS["restricted"])
    for cause, operator in [
        ("LocalOperator", nk.operator.LocalOperator(HILBERT, np.diag([1.0, 3.0]), [2])),
        ("more than 4", nk.operator.FermionOperator2nd(HILBERT, ["0^ 1^ 2^ 5^ 6^ 3 4 7 8 9", "0^ 1"], [1.0, 1.0])),
    ]:
        (message,) = fallbacks(lambda own=operator: [assert_same_local_values(state, own) for _ in range(2)])
        assert cause in message


def test_local_values_are_differentiated_by_netket():
    state = state_of(MODELS["restricted"])
    samples, arguments = nk.vqs.get_local_kernel_arguments(state, HUBBARD)
    kernel = nk.vqs.get_local_kernel(state, HUBBARD)

    def values(log_psi, step):
        variables = jax.tree.map(lambda x: x + step * x**2, state.variables)
        return kernel(log_psi, variables, samples[0], arguments)

    def work():
        slope = (values(state._apply_fun, 1e-6) - values(state._apply_fun, -1e-6)) / 2e-6
        for log_psi in (state._apply_fun, lambda *given: state._apply_fun(*given)):
            found = jax.jit(jax.jacfwd(functools.partial(values, log_psi)))(0.0)
            np.testing.assert_allclose(found, slope, rtol=1e-5, atol=1e-7)

    (message,) = fallbacks(work)
    assert "derivatives" in message


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="`clusters` must be pairs of modes from 0 to 9"):
        ours.MetropolisFermionHop(HILBERT, clusters=[(0, 10)])
    with pytest.raises(ValueError, match="`graph` has 4 nodes"):
        ours.JastrowSlater(HILBERT, nk.graph.Chain(4))
    with pytest.raises(ValueError, match="even number"):
        ours.JastrowPfaffian(UNEQUAL)
    with pytest.raises(NotImplementedError, match="hilbert"):
        state_of(MODELS["unrestricted"]).expect(HUBBARD)
