//! Keeps the two things in the webhook configurations that a chart cannot know: the CA bundle, and
//! the rules for the kinds that installer and operator policies name. It never creates a
//! configuration, so that uninstalling removes them for good.

mod configuration;
mod installer_rules;
mod operator_rules;
mod reset_rules;
mod secret;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};

use self::configuration::Configuration;
use self::installer_rules::InstallerRules;
use self::operator_rules::OperatorRules;
pub use self::secret::ManagedSecret;
use crate::client::{Api, ApiError};
use crate::server::certificates::{CertificateError, ServingCertificate, files};
use crate::server::metrics::Metrics;
use crate::server::state::{Awaited, Readiness, Store};

const POLL: Duration = Duration::from_secs(10);
/// After an error, and during a rotation.
const HURRIED_POLL: Duration = Duration::from_secs(1);

pub struct Options {
    /// The name of both webhook configurations.
    pub configuration: Option<String>,
    pub secret: Option<ManagedSecret>,
    /// Where the Secret's certificate goes.
    pub serving: Arc<ServingCertificate>,
    pub bundle_file: Option<PathBuf>,
}

pub(super) struct Registration {
    pub api: Api,
    pub store: Arc<Store>,
    pub readiness: Arc<Readiness>,
    pub metrics: Arc<Metrics>,
    pub options: Options,
}

impl Registration {
    pub async fn keep(&mut self) {
        if self.options.configuration.is_none() && self.options.secret.is_none() {
            return std::future::pending().await;
        }
        let mut policies = self.store.policy_changes();
        let mut last_complaint = None;
        loop {
            let result = self.reconcile().await;
            let complaint = match &result {
                // A conflict means that another replica did the work.
                Err(CertificateError::Api(error)) if error.is_conflict() => None,
                Err(error) => Some(error.to_string()),
                Ok(()) => None,
            };
            if complaint.is_some() && complaint != last_complaint {
                tracing::warn!(
                    error = complaint,
                    "cannot keep the certificate and the webhook configurations"
                );
            }
            last_complaint = complaint;

            let is_rotating = self.options.secret.as_ref().is_some_and(ManagedSecret::is_rotating);
            let pause = if result.is_err() || is_rotating { HURRIED_POLL } else { POLL };
            let _ = tokio::time::timeout(pause, policies.changed()).await;
        }
    }

    async fn reconcile(&mut self) -> Result<(), CertificateError> {
        // The configurations are read before the Secret, so that a bundle which is out of date
        // loses the compare-and-swap. A failure to read them must not keep the certificate from
        // being served.
        let name = self.options.configuration.as_deref();
        let mutating = configuration::get::<MutatingWebhookConfiguration>(&self.api, name).await;
        let validating =
            configuration::get::<ValidatingWebhookConfiguration>(&self.api, name).await;
        let bundle = self.bundle().await?;

        let mut result = self.update(mutating, bundle.as_deref()).await;
        if result.is_ok() {
            result = self.update(validating, bundle.as_deref()).await;
        }
        if !result.as_ref().is_err_and(ApiError::is_conflict) {
            if let Some(secret) = &mut self.options.secret {
                secret.set_trusted(result.is_ok());
            }
            self.readiness.arrived(Awaited::Certificate);
        }
        Ok(result?)
    }

    /// `None` where something else, such as cert-manager, keeps it.
    async fn bundle(&mut self) -> Result<Option<String>, CertificateError> {
        if let Some(secret) = &mut self.options.secret {
            return secret
                .reconcile(&self.api, &self.options.serving, &self.metrics)
                .await
                .map(Some);
        }
        self.options.bundle_file.as_deref().map(files::read).transpose()
    }

    async fn update<C: Configuration>(
        &self,
        stored: Result<Option<C>, ApiError>,
        bundle: Option<&str>,
    ) -> Result<(), ApiError> {
        let Some(stored) = stored? else { return Ok(()) };
        let mut webhooks = stored.webhooks();
        if let Some(bundle) = bundle {
            for webhook in &mut webhooks {
                webhook.ca_bundle = Some(ByteString(bundle.into()));
            }
        }
        // Until the policies have been listed, the rules that another replica wrote are better than
        // none.
        if self.readiness.has_policies() {
            let policies = self.store.policies();
            let installer_rules = InstallerRules::of(&self.api, &policies, C::IS_MUTATING).await?;
            let operator_rules = OperatorRules::of(&self.api, &policies).await?;
            for webhook in &mut webhooks {
                installer_rules.apply_to(webhook);
                operator_rules.apply_to(webhook);
            }
            reset_rules::apply(&self.api, &policies, C::IS_MUTATING, &mut webhooks).await?;
        }
        if webhooks == stored.webhooks() {
            return Ok(());
        }
        let result = configuration::swap(&self.api, &stored, &webhooks).await;
        self.metrics.count_write("registration", &result);
        result
    }
}
