"""One training, in a folder: the job, its checkpoints, its learning curves and the policy."""

from functools import partial
from pathlib import Path

from controller.errors import InputError
from controller.sets import Progress
from hil.learning import curves
from hil.learning.agents import OPT, SAFE, SAUTE, MakeTrack, Recipe, SimulatedTrack, train_agent
from hil.learning.export import Switch, export_policy
from hil.learning.job import Job
from hil.learning.methods import Method
from hil.learning.rig import RIG, RigTrack, require_identified
from hil.session.operator import Operator

POLICY, TABLE, PLOT, RUNS = "policy.onnx", "curves.csv", "curves.png", "runs"

RECIPES = {
    Method.DDPG: (OPT,),
    Method.DDPG_SAFE: (SAFE,),
    Method.DDPG_COMBINED: (OPT, SAFE),
    Method.SAUTE: (SAUTE,),
}


def train(
    job: Job,
    folder: Path,
    progress: Progress = lambda *_: None,
    *,
    operator: Operator | None = None,
    port: str | None = None,
    yes: bool = False,
) -> curves.Curves:
    """Do `job` in `folder`, from its last checkpoint if any. The keywords are for a rig, as in `hil.run`."""
    if job.driver:
        require_identified(job)
    job.save(folder)
    if job.method is Method.DESCENT:
        learnt = _descend(job, folder, progress)
    elif job.driver:
        rig = partial(RigTrack, folder=folder / RUNS, operator=operator or Operator(), port=port, yes=yes)
        learnt = _reinforce(job, folder, progress, (RIG,), rig)
    else:
        learnt = _reinforce(job, folder, progress, RECIPES[job.method], SimulatedTrack)
    try:
        curves.write_table(learnt, folder / TABLE)
        curves.draw(learnt, folder / PLOT)
    except OSError as error:
        raise InputError(f"cannot write the curves in {folder}: {error.strerror}") from None
    return learnt


def _descend(job: Job, folder: Path, progress: Progress) -> curves.Curves:
    from hil.learning.descent import train_by_descent

    curve = train_by_descent(
        job.config,
        folder / POLICY,
        start=job.start,
        roads=[job.road] if job.road else None,
        station=job.station,
        updates=job.updates,
        seed=job.seed,
        progress=progress,
        checkpoint=folder / "descent.npz",
    )
    return {"descent": curve}


def _reinforce(
    job: Job, folder: Path, progress: Progress, recipes: tuple[Recipe, ...], make_track: MakeTrack
) -> curves.Curves:
    learnt, actors = {}, {}
    for recipe in recipes:
        checkpoint = folder / f"{recipe.name}.npz"
        agent, learnt[recipe.name] = train_agent(job, recipe, checkpoint, progress, make_track)
        actors[recipe] = agent.actor, recipe.inputs
    policy = agent.actor if len(recipes) == 1 else Switch("jump", actors[SAFE], otherwise=actors[OPT])
    export_policy(policy, folder / POLICY, job.config, _made_by(job), recipes[-1].inputs)
    return learnt


def _made_by(job: Job) -> str:
    settings = job.model_dump(exclude={"format", "config", "station"}, exclude_none=True)
    if job.road:
        settings["road"] = Path(job.road).name  # a policy is shared, and its maker's folders are not
    return "jounce train, by safe DDPG with the gate on: " + ", ".join(
        f"{k} {v}" for k, v in settings.items()
    )
