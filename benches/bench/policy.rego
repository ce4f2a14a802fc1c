# The benchmark's two answers, for OPA. It is handed each node's free room ready-made, checks only
# cpu and memory, and words no message, so it does less work than Plimsoll.
package plimsoll

answer(fields) := {
	"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
	"response": object.union({"uid": input.request.uid}, fields),
}

mutate := answer({"allowed": true, "patchType": "JSONPatch", "patch": base64.encode(json.marshal([{
	"op": "add", "path": "/spec/template/spec/affinity",
	"value": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{
		"labelSelector": input.request.object.spec.selector, "topologyKey": "kubernetes.io/hostname",
	}]}},
}]))}) if input.request.object.metadata.labels["plimsoll.dev/spread"] == "one-per-node"

requested(name) := sum([units.parse(c.resources.requests[name]) | some c in input.request.object.spec.template.spec.containers])

validate := answer({"allowed": room >= input.request.object.spec.replicas}) if {
	cpu := requested("cpu")
	memory := requested("memory")
	room := sum([floor(min([node.cpu / cpu, node.memory / memory])) | some node in data.free; node.memory >= memory])
}
