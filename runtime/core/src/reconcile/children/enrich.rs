//! Adds the keys of `enrich` to the objects in `.children`, for status fields and events to read.

use std::collections::{BTreeMap, HashMap};

use orkestra_functions::readiness::{condition, is_true};
use serde_json::{Map, Value, json};

use super::existing::EVERYTHING;
use super::related::{self, controller_of, is_controlled_by};
use super::summaries;
use crate::expr::Needs;
use crate::operator::Enrichment;
use crate::reconcile::context::Context;
use crate::{ApiError, LabelSelector, Pick, json, object};

/// If a read fails, what reads `.children` keeps its value, since no Pods is not the same as unknown Pods.
pub(crate) async fn enrich(ctx: &mut Context<'_>) {
    if let Err(error) = add_all(ctx).await {
        let error = format!("`enrich` has failed: {error}");
        ctx.scope.withhold(Needs::CHILDREN, &error);
        ctx.skip(error);
    }
}

async fn add_all(ctx: &mut Context<'_>) -> Result<(), String> {
    for enrich in &ctx.steps.enrich {
        if !enrich.when.are_true(&ctx.scope)? {
            continue;
        }
        let mut children = BTreeMap::new();
        each_child(&mut ctx.scope.data()["children"].clone(), 2, &mut |uid, child| {
            children.insert(uid, child.take());
        });
        let mut values = HashMap::new();
        for (uid, child) in
            children.into_iter().filter(|(_, it)| enrich.key.applies_to(json::text(it, &["kind"])))
        {
            values.insert(uid, value_of(ctx, enrich.key, &child).await.map_err(|error| error.message)?);
        }
        ctx.scope.update("children", |view| {
            each_child(view, 2, &mut |uid, child| {
                if let Some(value) = values.get(&uid).filter(|value| !value.is_null()) {
                    child[enrich.key.key()] = value.clone();
                }
            });
        });
        if enrich.key == Enrichment::ReplicaSets && !ctx.steps.children.context_keys().contains(&"replicaset")
        {
            let sets = values.values().flat_map(json::items);
            let largest = sets
                .max_by_key(|set| (set["spec"]["replicas"].as_i64(), json::text(set, &["metadata", "name"])));
            if let Some(largest) = largest {
                ctx.scope.update("children", |view| view["replicaset"] = largest.clone());
            }
        }
    }
    Ok(())
}

fn each_child(view: &mut Value, depth: usize, visit: &mut impl FnMut(String, &mut Value)) {
    if let Some(uid) = view["metadata"]["uid"].as_str().filter(|_| view["kind"].is_string()) {
        visit(uid.to_owned(), view);
    } else if let Some(map) = view.as_object_mut().filter(|_| depth > 0) {
        map.values_mut().for_each(|inner| each_child(inner, depth - 1, visit));
    }
}

/// Null if the child does not get the key.
async fn value_of(ctx: &Context<'_>, key: Enrichment, child: &Value) -> Result<Value, ApiError> {
    let (spec, status, name) = (&child["spec"], &child["status"], json::text(child, &["metadata", "name"]));
    let read = async |pick: Option<Pick>, namespace: Option<&str>| {
        let Some((pick, kind)) = pick.zip(key.reads().first()) else { return Ok(Vec::new()) };
        related::read(ctx, child, (*kind, namespace), pick, &EVERYTHING).await
    };
    let named =
        |name: &Value| name.as_str().filter(|name| object::is_name(name)).map(|it| Pick::Name(it.to_owned()));
    let one = |found: Vec<Value>| found.into_iter().next().unwrap_or_default();
    Ok(match key {
        Enrichment::Pods | Enrichment::BackingPods => {
            related::pods(ctx, child).await?.iter().map(summaries::pod).collect()
        }
        Enrichment::Warnings => warnings(ctx, child).await?,
        Enrichment::ReplicaSets => {
            let sets = read(related::selector_of(child), None).await?.into_iter();
            let with_owner = |mut set: Value| {
                set[Enrichment::Owner.key()] = owner(&set);
                set
            };
            sets.filter(|set| is_controlled_by(set, child)).map(with_owner).collect()
        }
        Enrichment::Owner => owner(child),
        Enrichment::Endpoints => {
            let pick = Pick::Labels(LabelSelector::of("kubernetes.io/service-name", name));
            read(Some(pick), None).await?.iter().flat_map(summaries::endpoints).collect()
        }
        Enrichment::Claims => {
            let is_own = |claim: &Value| {
                let prefix =
                    json::text(claim, &["metadata", "name"]).rsplit_once('-').map(|(prefix, _)| prefix);
                let mut templates = json::items(&spec["volumeClaimTemplates"]).iter();
                templates
                    .any(|it| prefix == Some(&format!("{}-{name}", json::text(it, &["metadata", "name"]))))
            };
            read(related::selector_of(child), None).await?.into_iter().filter(is_own).collect()
        }
        Enrichment::Volume => one(read(named(&spec["volumeName"]), None).await?),
        Enrichment::Claim => {
            let namespace = json::text(spec, &["claimRef", "namespace"]);
            let pick = named(&spec["claimRef"]["name"]).filter(|_| object::is_name(namespace));
            let mut claims = read(pick, Some(namespace)).await?;
            // A CR may have chosen the reference, so only a claim that is bound to the volume counts.
            claims.retain(|claim| claim["spec"]["volumeName"] == name);
            one(claims)
        }
        Enrichment::StorageClass => one(read(named(&spec["storageClassName"]), None).await?),
        Enrichment::LoadBalancerIps => {
            let addresses = json::items(&status["loadBalancer"]["ingress"]).iter();
            addresses.filter_map(|it| it.get("ip").or(it.get("hostname")).cloned()).collect()
        }
        Enrichment::TlsSecrets => {
            let mut secrets = Vec::new();
            for pick in json::items(&spec["tls"]).iter().filter_map(|tls| named(&tls["secretName"])) {
                let found =
                    related::read(ctx, child, (key.reads()[0], None), pick, &summaries::SECRET_READS).await?;
                secrets.extend(found.iter().map(summaries::secret));
            }
            secrets.into()
        }
        Enrichment::Node => {
            let Some(pick) = named(&spec["nodeName"]) else { return Ok(Value::Null) };
            let nodes =
                related::read(ctx, child, (key.reads()[0], None), pick, &summaries::NODE_READS).await?;
            nodes.first().map(summaries::node).unwrap_or_default()
        }
        Enrichment::ActiveJobs => json::items(&status["active"]).into(),
        Enrichment::LastJob | Enrichment::LastSuccessfulJob => {
            let labels = &spec["jobTemplate"]["metadata"]["labels"];
            let jobs =
                read(Some(Pick::Labels(LabelSelector::parse(labels).unwrap_or_default())), None).await?;
            let counts =
                |job: &Value| key == Enrichment::LastJob || condition(job, "Complete").is_some_and(is_true);
            let own = jobs.into_iter().filter(|job| is_controlled_by(job, child) && counts(job));
            own.max_by_key(|job| json::text(job, &["metadata", "creationTimestamp"]).to_owned())
                .unwrap_or_default()
        }
        Enrichment::CurrentMetrics => {
            json::items(&status["currentMetrics"]).iter().map(summaries::metric).collect()
        }
        Enrichment::ScaleTarget => spec["scaleTargetRef"].clone(),
    })
}

fn owner(object: &Value) -> Value {
    let fields = |owner: &Value| {
        Map::from_iter(["name", "kind", "uid"].map(|key| (key.to_owned(), owner[key].clone())))
    };
    json!(controller_of(object).map(fields))
}

async fn warnings(ctx: &Context<'_>, child: &Value) -> Result<Value, ApiError> {
    if child["metadata"]["namespace"].is_null() {
        return Ok(Value::Null);
    }
    let kind = json::text(child, &["kind"]);
    let has_pods = Enrichment::Pods.applies_to(kind) && kind != "Job";
    let pods = if has_pods { related::pods(ctx, child).await? } else { Vec::new() };
    let mut all = Vec::new();
    for about in [child].into_iter().chain(&pods) {
        all.extend(related::warnings(ctx, child, about).await?.iter().map(summaries::warning));
    }
    Ok(if all.is_empty() { Value::Null } else { all.into() })
}
