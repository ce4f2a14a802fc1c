//! Asks the API server what a ServiceAccount may do.

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};

use super::{Api, ApiError, call, post_params};

impl Api {
    /// Whether any of these ServiceAccounts of a namespace may update nodes.
    pub async fn may_update_nodes(
        &self,
        namespace: &str,
        accounts: &[String],
    ) -> Result<bool, ApiError> {
        for account in accounts {
            if self.may(namespace, account, right("update", "nodes", None)).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a ServiceAccount of a namespace may list the pods `within` one, or with `None` all.
    pub async fn may_list_pods(
        &self,
        namespace: &str,
        account: &str,
        within: Option<&str>,
    ) -> Result<bool, ApiError> {
        self.may(namespace, account, right("list", "pods", within)).await
    }

    async fn may(
        &self,
        namespace: &str,
        account: &str,
        right: ResourceAttributes,
    ) -> Result<bool, ApiError> {
        let groups = vec![
            "system:authenticated".into(),
            "system:serviceaccounts".into(),
            format!("system:serviceaccounts:{namespace}"),
        ];
        let spec = SubjectAccessReviewSpec {
            user: Some(format!("system:serviceaccount:{namespace}:{account}")),
            groups: Some(groups),
            resource_attributes: Some(right),
            ..SubjectAccessReviewSpec::default()
        };
        let question = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
        let reviews = kube::Api::<SubjectAccessReview>::all(self.client.clone());
        let answer = call(reviews.create(&post_params(), &question)).await?;
        Ok(answer.status.is_some_and(|status| status.allowed))
    }
}

fn right(verb: &str, resource: &str, namespace: Option<&str>) -> ResourceAttributes {
    ResourceAttributes {
        verb: Some(verb.into()),
        resource: Some(resource.into()),
        namespace: namespace.map(Into::into),
        ..ResourceAttributes::default()
    }
}
