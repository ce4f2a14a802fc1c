# Helm values: serve a certificate of your own, for the name plimsoll.plimsoll-system.svc.
#
#   kubectl -n plimsoll-system create secret generic my-plimsoll-tls --from-file=tls.crt --from-file=tls.key --from-file=ca.crt
#   helm upgrade --install plimsoll deploy/chart -n plimsoll-system -f certs/own-secret.yaml
#
# Plimsoll only mounts the Secret. It reloads the files when they change, and copies ca.crt into the webhook
# configurations. To change the CA, first add the new one to ca.crt, and replace tls.crt a few minutes later.
certificates:
  source: existingSecret
  existingSecret: my-plimsoll-tls
