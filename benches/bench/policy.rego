# The benchmark's two answers, for OPA. It is given each node's free room ready-made.
package plimsoll

object := input.request.object

review(response) := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": response,
}

term := {"labelSelector": object.spec.selector, "topologyKey": "kubernetes.io/hostname"}

record := json.marshal({"antiAffinity": ["kubernetes.io/hostname"], "made": "affinity"})

patch := [
	{"op": "add", "path": "/spec/template/spec/affinity", "value": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}},
	{"op": "add", "path": "/spec/template/metadata/annotations", "value": {"plimsoll.dev/spread-injected": record}},
]

mutate := review({"uid": input.request.uid, "allowed": true, "patchType": "JSONPatch", "patch": base64.encode(json.marshal(patch))}) if {
	object.metadata.labels["plimsoll.dev/spread"] == "one-per-node"
	not object.spec.template.spec.affinity
}

limits := object.spec.template.spec.containers[0].resources.limits

memory := units.parse(limits.memory)

cpu := units.parse(limits.cpu)

# Dividing is slow in OPA too, so a node without room is dropped first.
placeable := sum([room |
	each := memory
	some node in data.nodes
	node.memory >= each
	room := min([floor(node.memory / each), floor(node.cpu / cpu), node.pods])
])

validate := review({"uid": input.request.uid, "allowed": false, "status": {"code": 403, "message": message}}) if {
	placeable < object.spec.replicas
	message := sprintf("needs %d replicas; only %d can be placed", [object.spec.replicas, placeable])
}
