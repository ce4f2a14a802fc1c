# Helm values: let cert-manager issue the serving certificate and keep the CA bundle.
#
#   helm upgrade --install plimsoll deploy/chart -n plimsoll-system -f certs/cert-manager.yaml
certificates:
  source: certManager
  # Without an issuerRef, the chart makes a CA for the release. To use an issuer of your own, which must fill in ca.crt:
  # certManager:
  #   issuerRef: {kind: ClusterIssuer, name: internal-ca}
