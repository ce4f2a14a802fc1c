//! Loads a cluster from the snapshot, the dump or the folder of `--cluster`.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::Value;
use serde_json::value::RawValue;

use super::flags::PolicyFlags;
use super::hand_edits::{Finder, all_deployed, is_needed_for_hand_edits, is_record};
use super::manifests::{Document, Fault, File};
use super::snapshot_file::{Opened, SnapshotFile};
use super::world::{World, in_default_namespace};
use super::{dump, resources, scrapers};
use crate::cli::failure::Failure;
use crate::cli::snapshot::marker;
use crate::engine::policy::{Policies, Policy, is_policy};
use crate::model::cluster::{Kind, kinds};
use crate::model::scraping::GROUP;
use crate::objects::meta::ObjectRef;
use crate::objects::version::minor_version;
use crate::objects::{FieldError, Json, read, to_value};

/// What a pass over the files finds, besides what goes into the index.
#[derive(Default)]
struct Found {
    has_objects: bool,
    contents: dump::Contents,
    policies: Vec<Policy>,
    marker: Option<Value>,
    /// The scraper that mounts a ConfigMap may come after it, as may the policy that adds a kind.
    deployed: Vec<(ObjectRef, Box<RawValue>)>,
}

/// What the policies need to have whole.
struct Needs {
    objects: BTreeSet<ObjectRef>,
    kinds: Vec<ObjectRef>,
}

impl World {
    /// A bad object is left out. Text that does not parse is an error, since it may hide half of the
    /// cluster.
    pub fn from_snapshot(
        file: &SnapshotFile,
        flags: &PolicyFlags,
        wanted: &[ObjectRef],
    ) -> Result<Self, Failure> {
        let given = flags.read()?;
        let Opened { files, skipped } = file.take()?;
        let takes_own_policies = !Policy::set_rules(&given);
        let mut world = Self::empty(given.clone(), flags, wanted);
        world.cluster.is_from_file = true;
        let (expected, mut found) = (world.needs(wanted), Found::default());
        for file in &files {
            file.sift(&mut |document| match document {
                Ok(document) => {
                    if takes_own_policies && is_policy(&document.object) {
                        found.policies.push(document.policy()?);
                    }
                    world.keep_whole(&document, &expected);
                    world.add(document, &mut found)
                }
                Err(Fault::Object(failure)) => {
                    world.faults.push(failure);
                    Ok(())
                }
                Err(Fault::Syntax(failure)) => Err(failure),
            })?;
        }
        world.skipped_files = File::skipped(&files).chain(skipped).collect();
        if !found.has_objects {
            world.if_whole()?;
            let cause = "holds no object, so it describes no cluster. Did its export fail?";
            return Err(Failure::at(file.name(), cause));
        }

        // The snapshot's own policies may come after the objects that they name.
        if !found.policies.is_empty() {
            found.policies.extend(given);
            let all = Policy::or_built_in(std::mem::take(&mut found.policies));
            world.policies = Policies::new(all, flags.settings());
        }
        let needs = world.needs(wanted);
        world.cluster.installer_objects.retain(|name, _| needs.objects.contains(name));
        if !needs.objects.is_subset(&expected.objects)
            || needs.kinds.iter().any(|kind| !expected.kinds.contains(kind))
        {
            File::each_good_document(&files, |document| world.keep_whole(&document, &needs))?;
        }
        match found.marker.take() {
            Some(marker) => world
                .finish_snapshot(&marker, &needs)
                .map_err(|error| Failure::at(file.name(), error))?,
            None => world.finish_dump(found, &files)?,
        }
        Ok(world)
    }

    fn needs(&self, wanted: &[ObjectRef]) -> Needs {
        let kinds = resources::kinds_for(wanted, &self.policies);
        Needs { objects: self.policies.installer_objects(), kinds }
    }

    /// A fault in the marker is an error, since that says how to read all the rest.
    fn add(
        &mut self,
        Document { object, json, origin }: Document,
        found: &mut Found,
    ) -> Result<(), Failure> {
        found.has_objects = true;
        found.contents.add(&object, &json);
        if object.kind == marker::KIND {
            found.marker = Some(self.add_marker(&json).map_err(|error| origin.fault(error))?);
        } else if let Err(error) = self.add_to_index(&object, &json) {
            self.faults.push(origin.fault(error));
        } else if is_needed_for_hand_edits(&object, &json) {
            found.deployed.push((object, json));
        }
        Ok(())
    }

    fn keep_whole(&mut self, document: &Document, needs: &Needs) {
        let for_installers = self.keep_for_installers(document, &needs.objects);
        let kept = for_installers.and_then(|()| self.keep_for_operators(document, &needs.kinds));
        self.faults.extend(kept.err());
    }

    fn keep_for_installers(
        &mut self,
        document: &Document,
        names: &BTreeSet<ObjectRef>,
    ) -> Result<(), Failure> {
        let object = placed(&document.object);
        if let Some(name) = names.iter().find(|name| name.covers(&object)) {
            let whole = to_value(&document.json).map_err(|error| document.origin.fault(error))?;
            self.cluster.installer_objects.insert(name.clone(), Ok(whole));
        }
        Ok(())
    }

    fn add_to_index(&mut self, object: &ObjectRef, json: &RawValue) -> Result<(), FieldError> {
        let object = placed(object);
        if let Some(kind) = kinds::of(&object) {
            self.index_from_file(kind, &object, Json::Text(json))?;
        }
        if object.group() == GROUP {
            scrapers::put_resource(
                &in_default_namespace(&object),
                Json::Text(json),
                &mut self.cluster,
            );
        }
        self.store_if_wanted(&object, json)
    }

    fn add_marker(&mut self, json: &RawValue) -> Result<Value, FieldError> {
        self.cluster.is_complete = true;
        let marker = to_value(json)?;
        for kind in marker::hidden_kinds(&marker)? {
            self.cluster.set_gap(kind, Some("hidden when the snapshot was taken"));
        }
        self.cluster.autoscaler_trust.vouched = read::<marker::Trust>(json)?.vouched_autoscalers;
        self.provenance = read(json)?;
        self.cluster.taken_at = self.provenance.taken_at;
        self.cluster.version =
            marker[marker::CAPABILITIES]["kubeVersion"].as_str().and_then(minor_version);
        Ok(marker)
    }

    fn finish_snapshot(&mut self, marker: &Value, needs: &Needs) -> Result<(), FieldError> {
        self.forget_unrecorded(marker, &needs.kinds);
        // Its workloads and resources no longer show which are scrapers, or what they read.
        self.cluster.scrapers = marker::scrapers(marker)?;
        marker::load_hand_edits(marker, &self.policies, &mut self.cluster)
    }

    fn finish_dump(&mut self, found: Found, files: &[File]) -> Result<(), Failure> {
        let Found { mut deployed, mut contents, .. } = found;
        if deployed.iter().any(|(name, _)| is_record(name)) {
            deployed = all_deployed(files)?;
        }
        let deployed: Vec<_> =
            deployed.iter().map(|(name, json)| (in_default_namespace(name), &**json)).collect();
        let config_maps = deployed.iter().filter(|(name, _)| name.kind == "ConfigMap");
        scrapers::put_mounted(
            config_maps.map(|(name, json)| (name, Json::Text(json))),
            &mut self.cluster,
        );
        let mut finder = Finder::new(&self.policies, &mut self.cluster);
        finder.search_file(&deployed);
        self.notes.extend(finder.notes);
        scrapers::doubt_the_missing(&mut self.cluster);
        files.iter().flat_map(File::listed_kinds).for_each(|kind| contents.add_kind(&kind));
        contents.mark_what_is_left_out(&mut self.cluster);
        Ok(())
    }
}

/// In a snapshot, an indexed object that names no namespace is in the default one.
fn placed(object: &ObjectRef) -> Cow<'_, ObjectRef> {
    if object.namespace.is_empty() && kinds::of(object).is_some_and(Kind::is_namespaced) {
        return Cow::Owned(in_default_namespace(object));
    }
    Cow::Borrowed(object)
}
