//! How far a workload scales. The upper bound says what does not fit, and placing the replicas one
//! by one what does.

use super::report::{Scaled, Scenario};
use crate::cli::failure::Failure;
use crate::cli::input::{ObjectName, World};
use crate::engine::rules::disruption::wording::answers;
use crate::engine::rules::fit::{Prospect, Scaling};
use crate::model::cluster::view::View;
use crate::model::scheduling::simulate::{Answer, Verdict};
use crate::objects::workload::{Placement, PodSetRef};

#[derive(clap::Args)]
pub struct Args {
    /// A workload or an operator's resource, such as deploy/api or prometheus/main
    #[arg(value_name = "KIND/NAME", required = true, num_args = 1..=2)]
    object: Vec<String>,
    /// How many pods it is to have [default: the most that fit, and no fewer than it asks for now]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(0..))]
    replicas: Option<i32>,
    /// The workload's namespace
    #[arg(short, long)]
    namespace: Option<String>,
}

/// One scenario for each pod set.
pub fn ask(args: &Args, default_namespace: &str, world: &World) -> Result<Vec<Scenario>, Failure> {
    let name =
        ObjectName::parse(&args.object, args.namespace.as_deref().unwrap_or(default_namespace))?;
    let workload = name.workload(world)?;
    if workload.pod_sets().any(|set| set.placement != Placement::Replicas) {
        return Err(Failure::at(&*workload, "it has no replicas to scale"));
    }
    let each = workload.pod_sets().map(|set| scaled(set, args.replicas.map(i64::from), world));
    Ok(each.map(Scenario::Scaled).collect())
}

fn scaled(pod_set: PodSetRef, asked: Option<i64>, world: &World) -> Scaled {
    let view = View::of(&world.cluster);
    let scaling = Scaling::new(pod_set, false, &world.policies, &view);
    let most = scaling.most();
    let replicas = asked.unwrap_or(most.unwrap_or(0).max(pod_set.replicas).max(1));
    let mut scaled = Scaled {
        workload: pod_set.workload.reference(),
        title: pod_set.to_string(),
        replicas,
        most,
        stranded: 0,
        verdict: Verdict::Unsure,
        reasons: Vec::new(),
        workloads: Vec::new(),
        obstacle: None,
    };
    match scaling.prospect_with_fixes(replicas) {
        Prospect::Unjudged(why) => scaled.reasons.push(why),
        Prospect::FallsShort { placeable, why, .. } => {
            let (verdict, stranded) = (Verdict::Fails, replicas - placeable);
            return Scaled { verdict, stranded, obstacle: Some(why), ..scaled };
        }
        Prospect::Depends { placeable, on } => {
            scaled.stranded = replicas - placeable;
            scaled.reasons.push(on);
        }
        Prospect::MayFit => take_simulation(&mut scaled, scaling.simulate(replicas)),
    }
    if scaled.verdict == Verdict::Safe && most.is_some_and(|most| most < replicas) {
        scaled.verdict = Verdict::Unsure;
        scaled.reasons.push(answers::NOT_WITH_SIDECARS.into());
    }
    scaled.obstacle = most.map(|most| scaling.obstacle_after(most));
    scaled
}

/// The simulation takes new pods to be as large as the running ones, which is an estimate. So it
/// proves no failure.
fn take_simulation(scaled: &mut Scaled, answer: Option<Answer>) {
    let Some(Answer { verdict, reasons, workloads, .. }) = answer else {
        scaled.reasons.push(answers::TOO_MANY_TO_PLACE.into());
        return;
    };
    scaled.verdict = verdict.max(Verdict::Unsure);
    scaled.reasons = match verdict {
        Verdict::Fails => vec![answers::NOT_ALL_PLACED.into()],
        Verdict::Unsure | Verdict::Safe => reasons.iter().map(answers::reason).collect(),
    };
    scaled.stranded =
        workloads.iter().filter(|one| one.displaced > 0).map(|one| one.stranded).sum();
    scaled.workloads = workloads;
}
