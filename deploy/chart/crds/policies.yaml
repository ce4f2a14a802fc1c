apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: spreadpolicies.plimsoll.dev
spec:
  group: plimsoll.dev
  names:
    kind: SpreadPolicy
    plural: spreadpolicies
    singular: spreadpolicy
    categories:
    - plimsoll
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Injects required anti-affinity or spread constraints into StatefulSets and
          Deployments.
        properties:
          spec:
            description: >-
              Injects required anti-affinity or spread constraints into StatefulSets and
              Deployments.
            properties:
              antiAffinity:
                description: Keeps replicas in different domains.
                items:
                  description: At most one replica in each domain.
                  properties:
                    topologyKey:
                      description: The node label whose values are the domains.
                      type: string
                  required:
                  - topologyKey
                  type: object
                type: array
              match:
                description: The workloads to inject into. Every matching policy applies.
                properties:
                  excludeNamespaces:
                    description: Never these namespaces.
                    items:
                      type: string
                    type: array
                  namespaceSelector:
                    description: Only namespaces with these labels.
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          description: A condition on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How the label's value is compared.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                              type: string
                            values:
                              description: What it is compared with.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must all be present.
                        type: object
                    type: object
                  namespaces:
                    description: >-
                      Only these namespaces. Naming an exempt namespace, such as kube-system, lifts
                      its exemption.
                    items:
                      type: string
                    type: array
                  objectSelector:
                    description: Only objects with these labels.
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          description: A condition on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How the label's value is compared.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                              type: string
                            values:
                              description: What it is compared with.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must all be present.
                        type: object
                    type: object
                type: object
              mode:
                description: >-
                  enforce injects, warn tells the client what enforce would do, audit only
                  records it.
                enum:
                - audit
                - warn
                - enforce
                type: string
              topologySpread:
                description: Keeps the number of replicas in each domain even.
                items:
                  description: About as many replicas in each domain.
                  properties:
                    maxSkew:
                      description: How many more replicas one domain may hold than another.
                      format: int32
                      minimum: 1.0
                      type: integer
                    topologyKey:
                      description: The node label whose values are the domains.
                      type: string
                  required:
                  - topologyKey
                  type: object
                type: array
              value:
                description: >-
                  The value of the label plimsoll.dev/spread that picks this policy. Without one,
                  match alone decides.
                nullable: true
                type: string
            type: object
          status:
            description: Whether the policy is in force.
            nullable: true
            properties:
              active:
                description: >-
                  Whether it is judging requests. An InstallerPolicy waits until its config's
                  kind exists.
                type: boolean
              effectiveMode:
                description: Its mode, after the installation's cap.
                type: string
              message:
                description: Why it is not active, or what it cannot check.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              valid:
                description: Whether the policy could be read. An invalid policy is ignored.
                type: boolean
            type: object
        required:
        - spec
        title: SpreadPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Value
      type: string
      jsonPath: .spec.value
    - name: Mode
      type: string
      jsonPath: .status.effectiveMode
    - name: Valid
      type: boolean
      jsonPath: .status.valid
    - name: Active
      type: boolean
      jsonPath: .status.active
    - name: Message
      type: string
      jsonPath: .status.message
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: scrapepolicies.plimsoll.dev
spec:
  group: plimsoll.dev
  names:
    kind: ScrapePolicy
    plural: scrapepolicies
    singular: scrapepolicy
    categories:
    - plimsoll
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Copies Prometheus annotations from Services to the pods that need them, and
          warns of missing and doubled targets.
        properties:
          spec:
            description: >-
              Copies Prometheus annotations from Services to the pods that need them, and
              warns of missing and doubled targets.
            properties:
              match:
                description: >-
                  The workloads, Services and monitors to look at. Of several matching policies,
                  the strictest applies.
                properties:
                  excludeNamespaces:
                    description: Never these namespaces.
                    items:
                      type: string
                    type: array
                  namespaceSelector:
                    description: Only namespaces with these labels.
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          description: A condition on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How the label's value is compared.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                              type: string
                            values:
                              description: What it is compared with.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must all be present.
                        type: object
                    type: object
                  namespaces:
                    description: >-
                      Only these namespaces. Naming an exempt namespace, such as kube-system, lifts
                      its exemption.
                    items:
                      type: string
                    type: array
                  objectSelector:
                    description: Only objects with these labels.
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          description: A condition on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How the label's value is compared.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                              type: string
                            values:
                              description: What it is compared with.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must all be present.
                        type: object
                    type: object
                type: object
              mode:
                description: >-
                  enforce copies, warn tells the client what enforce would do, audit only records
                  it.
                enum:
                - audit
                - warn
                - enforce
                type: string
              prefix:
                description: >-
                  What comes before scrape, scrape_slow, scheme, path, port and param_* in an
                  annotation's key.
                type: string
              scrapers:
                description: >-
                  What the scrapers read whose jobs Plimsoll cannot, as when those are in a
                  Secret.
                items:
                  properties:
                    name:
                      description: The name of that.
                      type: string
                    namespace:
                      description: The namespace of its workload, or of its Prometheus resource.
                      type: string
                    reads:
                      description: "Whose scrape annotations its jobs read: those of Pods, of Services, of both or of neither."
                      items:
                        enum:
                        - Pods
                        - Services
                        type: string
                      type: array
                  required:
                  - name
                  - namespace
                  - reads
                  type: object
                type: array
              sync:
                description: >-
                  What happens when a Service comes late, changes or goes. Pods annotates running
                  pods in place. Templates patches the template too, which restarts the pods.
                  AdmissionOnly waits for the next rollout.
                enum:
                - Pods
                - Templates
                - AdmissionOnly
                type: string
            type: object
          status:
            description: Whether the policy is in force.
            nullable: true
            properties:
              active:
                description: >-
                  Whether it is judging requests. An InstallerPolicy waits until its config's
                  kind exists.
                type: boolean
              effectiveMode:
                description: Its mode, after the installation's cap.
                type: string
              message:
                description: Why it is not active, or what it cannot check.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              valid:
                description: Whether the policy could be read. An invalid policy is ignored.
                type: boolean
            type: object
        required:
        - spec
        title: ScrapePolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Sync
      type: string
      jsonPath: .spec.sync
    - name: Mode
      type: string
      jsonPath: .status.effectiveMode
    - name: Valid
      type: boolean
      jsonPath: .status.valid
    - name: Active
      type: boolean
      jsonPath: .status.active
    - name: Message
      type: string
      jsonPath: .status.message
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fitpolicies.plimsoll.dev
spec:
  group: plimsoll.dev
  names:
    kind: FitPolicy
    plural: fitpolicies
    singular: fitpolicy
    categories:
    - plimsoll
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Rejects workloads whose pods the scheduler could not place.
        properties:
          spec:
            description: Rejects workloads whose pods the scheduler could not place.
            properties:
              allowOverride:
                description: >-
                  Whether the annotation plimsoll.dev/allow-pending admits a workload that does
                  not fit.
                type: boolean
              autoscalerNamespaces:
                description: >-
                  Namespaces whose cluster-autoscaler-status is believed, besides kube-system and
                  those that run a workload which may update nodes.
                items:
                  type: string
                type: array
              autoscalerUsers:
                description: >-
                  The users whose updates are never denied because they are autoscalers, in place
                  of the built-in list. A * stands for any text.
                items:
                  type: string
                nullable: true
                type: array
              extraAutoscalerUsers:
                description: More such users, on top of that list.
                items:
                  type: string
                type: array
              extraTemporaryTaints:
                description: More such taints, on top of that list.
                items:
                  type: string
                type: array
              growth:
                description: >-
                  Whether nodes are added on demand. Auto looks for an autoscaler. An Elastic
                  cluster only gets a warning for what a new node would cure.
                enum:
                - Auto
                - Fixed
                - Elastic
                type: string
              ignoredResources:
                description: Resources that your scheduler is configured to ignore.
                items:
                  type: string
                type: array
              match:
                description: The workloads to judge. Of several matching policies, the strictest applies.
                properties:
                  excludeNamespaces:
                    description: Never these namespaces.
                    items:
                      type: string
                    type: array
                  namespaceSelector:
                    description: Only namespaces with these labels.
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          description: A condition on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How the label's value is compared.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                              type: string
                            values:
                              description: What it is compared with.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must all be present.
                        type: object
                    type: object
                  namespaces:
                    description: >-
                      Only these namespaces. Naming an exempt namespace, such as kube-system, lifts
                      its exemption.
                    items:
                      type: string
                    type: array
                  objectSelector:
                    description: Only objects with these labels.
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          description: A condition on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How the label's value is compared.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                              type: string
                            values:
                              description: What it is compared with.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must all be present.
                        type: object
                    type: object
                type: object
              mode:
                description: >-
                  enforce denies, warn tells the client what enforce would do, audit only records
                  it.
                enum:
                - audit
                - warn
                - enforce
                type: string
              nodeGroups:
                description: "The groups that Cluster Autoscaler or the like adds nodes to. List all of them: what none could serve is denied."
                items:
                  description: Identical nodes that an autoscaler adds on demand.
                  properties:
                    allocatable:
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                      description: What one node offers to pods. A resource that is left out never causes a denial.
                      type: object
                    labels:
                      additionalProperties:
                        type: string
                      description: >-
                        The labels of each node. Those of Kubernetes and of the cloud may be left out,
                        and can then have any value.
                      type: object
                    maxNodes:
                      description: The most nodes that the group may have.
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    name:
                      description: The group's name in Cluster Autoscaler's status. A * stands for any text.
                      type: string
                    taints:
                      description: The taints of each node.
                      items:
                        description: A taint, as on a Node.
                        properties:
                          effect:
                            description: What it does to pods that do not tolerate it.
                            enum:
                            - NoSchedule
                            - NoExecute
                            - PreferNoSchedule
                            type: string
                          key:
                            description: The taint's key.
                            type: string
                          value:
                            description: The taint's value.
                            type: string
                        required:
                        - effect
                        - key
                        type: object
                      type: array
                  required:
                  - name
                  type: object
                type: array
              temporaryTaints:
                description: >-
                  The taints that go away by themselves, as key, key=value or key=value:effect,
                  in place of the built-in list. A * stands for any text.
                items:
                  type: string
                nullable: true
                type: array
              warnOnDrain:
                description: "Whether to warn about what would stop a drain: no spare node, a budget, or a cordon."
                type: boolean
            type: object
          status:
            description: Whether the policy is in force.
            nullable: true
            properties:
              active:
                description: >-
                  Whether it is judging requests. An InstallerPolicy waits until its config's
                  kind exists.
                type: boolean
              effectiveMode:
                description: Its mode, after the installation's cap.
                type: string
              message:
                description: Why it is not active, or what it cannot check.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              valid:
                description: Whether the policy could be read. An invalid policy is ignored.
                type: boolean
            type: object
        required:
        - spec
        title: FitPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Growth
      type: string
      jsonPath: .spec.growth
    - name: Mode
      type: string
      jsonPath: .status.effectiveMode
    - name: Valid
      type: boolean
      jsonPath: .status.valid
    - name: Active
      type: boolean
      jsonPath: .status.active
    - name: Message
      type: string
      jsonPath: .status.message
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: installerpolicies.plimsoll.dev
spec:
  group: plimsoll.dev
  names:
    kind: InstallerPolicy
    plural: installerpolicies
    singular: installerpolicy
    categories:
    - plimsoll
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Blocks edits to an installer's config that would reset something the editor did
          not mean to touch, or denies the resets of some releases.
        properties:
          spec:
            description: >-
              Blocks edits to an installer's config that would reset something the editor did
              not mean to touch, or denies the resets of some releases.
            properties:
              components:
                description: What the installer runs when its config changes.
                items:
                  description: One thing that the installer can run.
                  properties:
                    gate:
                      description: While this holds, the installer considers the component done and skips it.
                      nullable: true
                      properties:
                        equals:
                          description: What must be there.
                          x-kubernetes-preserve-unknown-fields: true
                        path:
                          description: Where to look.
                          minLength: 1
                          type: string
                      required:
                      - equals
                      - path
                      type: object
                    name:
                      description: What messages call it.
                      type: string
                    runsIf:
                      description: It runs only if all of these hold.
                      items:
                        description: A value in the config.
                        properties:
                          equals:
                            description: What must be there.
                            x-kubernetes-preserve-unknown-fields: true
                          path:
                            description: Where to look.
                            minLength: 1
                            type: string
                        required:
                        - equals
                        - path
                        type: object
                      type: array
                    settings:
                      description: The parts of the config that belong to it.
                      items:
                        minLength: 1
                        type: string
                      type: array
                    skippedIf:
                      description: It does not run if any of these holds.
                      items:
                        description: A value in the config.
                        properties:
                          equals:
                            description: What must be there.
                            x-kubernetes-preserve-unknown-fields: true
                          path:
                            description: Where to look.
                            minLength: 1
                            type: string
                        required:
                        - equals
                        - path
                        type: object
                      type: array
                    targets:
                      description: The objects that a run overwrites.
                      items:
                        description: An object that the installer writes.
                        properties:
                          fields:
                            description: Which of its fields.
                            items:
                              description: >-
                                A field of a target, and how the installer arrives at its value. A mapping is
                                judged key by key.
                              properties:
                                default:
                                  description: >-
                                    Its value when nothing pins it. With neither pins nor a default, its value is
                                    never printed.
                                  x-kubernetes-preserve-unknown-fields: true
                                fromNodes:
                                  description: Another default for larger clusters.
                                  nullable: true
                                  properties:
                                    count:
                                      description: The number of nodes.
                                      format: uint16
                                      maximum: 65535.0
                                      minimum: 0.0
                                      type: integer
                                    default:
                                      description: The default.
                                      x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - count
                                  - default
                                  type: object
                                path:
                                  description: The field in the target.
                                  minLength: 1
                                  type: string
                                pins:
                                  description: Paths in the config that set it. The first with a value wins.
                                  items:
                                    minLength: 1
                                    type: string
                                  type: array
                              required:
                              - path
                              type: object
                            type: array
                          object:
                            description: Which object.
                            properties:
                              apiVersion:
                                description: The object's apiVersion. Other versions of the same group match too.
                                type: string
                              kind:
                                description: The object's kind.
                                type: string
                              name:
                                description: The object's name.
                                type: string
                              namespace:
                                description: The object's namespace. Leave it out for a cluster-scoped kind.
                                type: string
                            required:
                            - apiVersion
                            - kind
                            type: object
                        required:
                        - fields
                        - object
                        type: object
                      type: array
                  required:
                  - name
                  type: object
                type: array
              config:
                description: The installer's config. Without a name, every object of the kind.
                properties:
                  apiVersion:
                    description: The object's apiVersion. Other versions of the same group match too.
                    type: string
                  kind:
                    description: The object's kind.
                    type: string
                  name:
                    description: The object's name.
                    type: string
                  namespace:
                    description: The object's namespace. Leave it out for a cluster-scoped kind.
                    type: string
                required:
                - apiVersion
                - kind
                type: object
              embeddedYaml:
                description: Strings in the config that hold YAML. Other paths can lead into them.
                items:
                  minLength: 1
                  type: string
                type: array
              exempt:
                description: "Whose writes are never judged: the installer itself, above all."
                properties:
                  fieldManagers:
                    description: Field managers.
                    items:
                      type: string
                    type: array
                  groups:
                    description: Group names.
                    items:
                      type: string
                    type: array
                  users:
                    description: User names.
                    items:
                      type: string
                    type: array
                type: object
              gitOps:
                description: >-
                  Who undoes live edits on purpose, and so is not checked for stale applies. It
                  defaults to the users of the known installers.
                nullable: true
                properties:
                  fieldManagers:
                    description: Field managers.
                    items:
                      type: string
                    type: array
                  groups:
                    description: Group names.
                    items:
                      type: string
                    type: array
                  users:
                    description: User names.
                    items:
                      type: string
                    type: array
                type: object
              guardedItems:
                description: >-
                  Items of a list that something depends on. Losing the last one, or any while
                  setting other items, is denied. It defaults to the list of the shipped policy for
                  the same config.
                items:
                  description: The items of a list that have one of some values in a field.
                  properties:
                    field:
                      description: The field that marks an item. It holds a string, or a list of them.
                      type: string
                    ignoreCase:
                      description: >-
                        The names of an item's fields, and its key, are read in any case. Give the
                        names in lower case.
                      type: boolean
                    key:
                      description: The field that identifies an item.
                      type: string
                    lastWins:
                      description: Of several items with one key, only the last counts.
                      type: boolean
                    path:
                      description: The list.
                      minLength: 1
                      type: string
                    values:
                      description: >-
                        The values that mark an item. One that loses any of them is lost. A * stands
                        for any text.
                      items:
                        type: string
                      type: array
                  required:
                  - field
                  - key
                  - path
                  - values
                  type: object
                nullable: true
                type: array
              installers:
                description: >-
                  More installers, or others in place of the built-in ones of their names. They
                  count everywhere.
                items:
                  description: >-
                    A tool that writes objects again and again. In names of managers and users, a *
                    stands for any text.
                  properties:
                    appliers:
                      description: The same, but only where they use server-side apply.
                      items:
                        type: string
                      type: array
                    changeIn:
                      description: Where a change lasts, as in "its values".
                      type: string
                    configs:
                      description: The kinds that configure a release, each object under the release's name.
                      items:
                        description: A kind whose objects each configure one release.
                        properties:
                          apiVersion:
                            description: Its apiVersion. Other versions of the same group match too.
                            type: string
                          changeIn:
                            description: Takes the place of the installer's changeIn.
                            nullable: true
                            type: string
                          drift:
                            description: How edits are undone between runs.
                            nullable: true
                            properties:
                              if:
                                description: It is on if all of these hold.
                                items:
                                  type: string
                                type: array
                              interval:
                                description: A duration, such as 10m, that says so more exactly.
                                minLength: 1
                                nullable: true
                                type: string
                              unless:
                                description: It is off if any of these holds.
                                items:
                                  type: string
                                type: array
                              when:
                                description: When it undoes an edit.
                                type: string
                            type: object
                          ignore:
                            description: The fields that it is told to leave alone.
                            nullable: true
                            properties:
                              onlyDrift:
                                description: The rules stop the correction of drift, and not a run.
                                type: boolean
                              onlyDriftUnless:
                                description: The same, unless one of these holds.
                                items:
                                  type: string
                                type: array
                              path:
                                description: The list.
                                minLength: 1
                                type: string
                            required:
                            - path
                            type: object
                          kind:
                            description: Its kind.
                            type: string
                          pausedIf:
                            description: Nothing runs while any of these holds.
                            items:
                              type: string
                            type: array
                          releaseNamespace:
                            description: >-
                              Where it has its release's namespace. The first with a value wins, and none
                              means any.
                            items:
                              minLength: 1
                              type: string
                            type: array
                          runsOn:
                            description: A change to any of these starts a run.
                            items:
                              minLength: 1
                              type: string
                            type: array
                          values:
                            description: Where it can carry a value that was set by hand.
                            items:
                              minLength: 1
                              type: string
                            type: array
                        required:
                        - apiVersion
                        - kind
                        - runsOn
                        type: object
                      type: array
                    failsOnConflicts:
                      description: With server-side apply, it does not force conflicts.
                      type: boolean
                    isAddOn:
                      description: Its manifests are not the user's, so one that the user applies is a hand edit.
                      type: boolean
                    isHelm:
                      description: It keeps Helm's release records, and merges as Helm does.
                      type: boolean
                    isUncertain:
                      description: Nothing in the cluster shows whether it will undo an edit.
                      type: boolean
                    keepsAdditionsIf:
                      description: It does not do that to an object for which any of these holds.
                      items:
                        type: string
                      type: array
                    managers:
                      description: >-
                        Field managers that write for it alone, so that an object with one of them is
                        its own.
                      items:
                        type: string
                      type: array
                    marks:
                      description: >-
                        An object is its own if any of these holds. Whichever manager wrote the mark
                        writes for it.
                      items:
                        type: string
                      type: array
                    name:
                      description: What messages call it, ahead of a release's name.
                      type: string
                    noDriftIf:
                      description: It corrects no drift in an object for which any of these holds.
                      items:
                        type: string
                      type: array
                    releaseName:
                      description: Where an object has its release's name. The first with a value wins.
                      items:
                        minLength: 1
                        type: string
                      type: array
                    releaseNamespace:
                      description: The same for the release's namespace.
                      items:
                        minLength: 1
                        type: string
                      type: array
                    removesAdditionsOf:
                      description: It also removes the fields that these managers add.
                      items:
                        type: string
                      type: array
                    sharedManagers:
                      description: Field managers that write for other installers too.
                      items:
                        type: string
                      type: array
                    stamps:
                      description: The keys of the labels and annotations that it adds to each manifest.
                      items:
                        type: string
                      type: array
                    unless:
                      description: It leaves an object alone if any of these holds.
                      items:
                        type: string
                      type: array
                    users:
                      description: The users that it signs in as.
                      items:
                        type: string
                      type: array
                    when:
                      description: When it undoes an edit, as in "at its next upgrade".
                      type: string
                  type: object
                type: array
              keyedLists:
                description: Lists of named items. Replacing a whole list by one new item is denied.
                items:
                  description: A list whose items have an identity.
                  properties:
                    key:
                      description: The field that identifies an item. Without one, the whole item does.
                      nullable: true
                      type: string
                    path:
                      description: The list.
                      minLength: 1
                      type: string
                  required:
                  - path
                  type: object
                type: array
              kinds:
                description: More kinds whose hand edits are told. They count for every release.
                items:
                  description: Names one object, or with no name every object of a kind.
                  properties:
                    apiVersion:
                      description: The object's apiVersion. Other versions of the same group match too.
                      type: string
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace. Leave it out for a cluster-scoped kind.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  type: object
                type: array
              match:
                description: Narrows the policy further than config does.
                properties:
                  excludeNamespaces:
                    description: Never these namespaces.
                    items:
                      type: string
                    type: array
                  namespaceSelector:
                    description: Only namespaces with these labels.
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          description: A condition on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How the label's value is compared.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                              type: string
                            values:
                              description: What it is compared with.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must all be present.
                        type: object
                    type: object
                  namespaces:
                    description: >-
                      Only these namespaces. Naming an exempt namespace, such as kube-system, lifts
                      its exemption.
                    items:
                      type: string
                    type: array
                  objectSelector:
                    description: Only objects with these labels.
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          description: A condition on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How the label's value is compared.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                              type: string
                            values:
                              description: What it is compared with.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must all be present.
                        type: object
                    type: object
                type: object
              mode:
                description: >-
                  enforce denies, warn tells the client what enforce would do, audit only records
                  it.
                enum:
                - audit
                - warn
                - enforce
                type: string
              protected:
                description: Values that may change, but not be dropped or blanked.
                items:
                  minLength: 1
                  type: string
                type: array
              releases:
                description: Denies, in place of warning of, the resets in the releases that match selects.
                nullable: true
                properties:
                  deny:
                    description: Only at these moments. Without any, at all three.
                    items:
                      description: >-
                        HandEdit is the edit that would be undone, ConfigEdit the one that starts the
                        run, and Deploy the run itself.
                      enum:
                      - HandEdit
                      - ConfigEdit
                      - Deploy
                      type: string
                    type: array
                  names:
                    description: Only the releases of these names. A * stands for any text.
                    items:
                      type: string
                    type: array
                type: object
              retired:
                description: >-
                  Sections that the installer no longer reads, so that dropping one loses
                  nothing. It defaults to the list of the shipped policy for the same config.
                items:
                  minLength: 1
                  type: string
                nullable: true
                type: array
              sections:
                description: >-
                  Mappings whose keys are independent sections. Overwriting one with a fragment
                  is denied.
                items:
                  minLength: 1
                  type: string
                type: array
              sensitive:
                description: Values that are never printed, not even a number, and not to whoever sent them.
                items:
                  minLength: 1
                  type: string
                type: array
              state:
                description: Where the installer remembers what it has done.
                nullable: true
                properties:
                  path:
                    description: The mapping that holds the gates, such as status.
                    minLength: 1
                    type: string
                  restore:
                    description: Puts lost state back into the request instead of denying it.
                    type: boolean
                required:
                - path
                type: object
            type: object
          status:
            description: Whether the policy is in force.
            nullable: true
            properties:
              active:
                description: >-
                  Whether it is judging requests. An InstallerPolicy waits until its config's
                  kind exists.
                type: boolean
              effectiveMode:
                description: Its mode, after the installation's cap.
                type: string
              message:
                description: Why it is not active, or what it cannot check.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              valid:
                description: Whether the policy could be read. An invalid policy is ignored.
                type: boolean
            type: object
        required:
        - spec
        title: InstallerPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Config
      type: string
      jsonPath: .spec.config.kind
    - name: Mode
      type: string
      jsonPath: .status.effectiveMode
    - name: Valid
      type: boolean
      jsonPath: .status.valid
    - name: Active
      type: boolean
      jsonPath: .status.active
    - name: Message
      type: string
      jsonPath: .status.message
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operatorpolicies.plimsoll.dev
spec:
  group: plimsoll.dev
  names:
    kind: OperatorPolicy
    plural: operatorpolicies
    singular: operatorpolicy
    categories:
    - plimsoll
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Describes the pods that an operator makes of a custom resource, so that fit can
          judge the resource itself.
        properties:
          spec:
            description: >-
              Describes the pods that an operator makes of a custom resource, so that fit can
              judge the resource itself.
            properties:
              exempt:
                description: "Whose writes are never judged: the operator itself, above all."
                properties:
                  fieldManagers:
                    description: Field managers.
                    items:
                      type: string
                    type: array
                  groups:
                    description: Group names.
                    items:
                      type: string
                    type: array
                  users:
                    description: User names.
                    items:
                      type: string
                    type: array
                type: object
              match:
                description: Narrows the policy to some resources of the kind.
                properties:
                  excludeNamespaces:
                    description: Never these namespaces.
                    items:
                      type: string
                    type: array
                  namespaceSelector:
                    description: Only namespaces with these labels.
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          description: A condition on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How the label's value is compared.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                              type: string
                            values:
                              description: What it is compared with.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must all be present.
                        type: object
                    type: object
                  namespaces:
                    description: >-
                      Only these namespaces. Naming an exempt namespace, such as kube-system, lifts
                      its exemption.
                    items:
                      type: string
                    type: array
                  objectSelector:
                    description: Only objects with these labels.
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          description: A condition on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How the label's value is compared.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                              type: string
                            values:
                              description: What it is compared with.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must all be present.
                        type: object
                    type: object
                type: object
              mode:
                description: >-
                  enforce denies, warn tells the client what enforce would do, audit only records
                  it. The FitPolicy that matches the resource can only lower it.
                enum:
                - audit
                - warn
                - enforce
                type: string
              pausedIf:
                description: While any of these holds, the operator makes no pods.
                items:
                  type: string
                type: array
              podSets:
                description: The groups of identical pods.
                items:
                  description: How to arrive at one group of identical pods, or at one for each item of a list.
                  properties:
                    canShrink:
                      description: Whether the operator can lower the number of pods. It defaults to true.
                      nullable: true
                      type: boolean
                    claims:
                      description: The claims that each pod gets.
                      items:
                        description: A claim for each pod, or one for each item of a list.
                        properties:
                          claim:
                            description: A PersistentVolumeClaim. Without a size it counts as none.
                            x-kubernetes-preserve-unknown-fields: true
                          forEach:
                            description: A list. There is one claim for each of its items, which paths reach as item.
                            minLength: 1
                            nullable: true
                            type: string
                          if:
                            description: The claim exists only if all of these hold.
                            items:
                              type: string
                            type: array
                          unless:
                            description: The claim does not exist if any of these holds.
                            items:
                              type: string
                            type: array
                        required:
                        - claim
                        type: object
                      type: array
                    firstOrdinal:
                      description: The first number, if pods and claims are numbered as a StatefulSet's are.
                      x-kubernetes-preserve-unknown-fields: true
                    forEach:
                      description: A list. There is one set for each of its items, which paths reach as item.
                      minLength: 1
                      nullable: true
                      type: string
                    if:
                      description: The set exists only if all of these hold.
                      items:
                        type: string
                      type: array
                    ignoredContainers:
                      description: Containers that the operator sizes by itself. They count as nothing.
                      items:
                        type: string
                      type: array
                    latestRevision:
                      description: >-
                        That label's value for the present template, or a name that ends in it, if the
                        resource's status has one.
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: "What the names of its pods start with: that of its StatefulSet, if it has one."
                      x-kubernetes-preserve-unknown-fields: true
                    replicas:
                      description: The number of pods.
                      x-kubernetes-preserve-unknown-fields: true
                    revisionLabel:
                      description: The label whose value is new with each revision of the pods.
                      nullable: true
                      type: string
                    rollout:
                      description: >-
                        How pods are replaced. The first that applies is taken, and otherwise
                        DeleteFirst.
                      items:
                        description: One way to replace pods.
                        properties:
                          if:
                            description: It applies only if all of these hold.
                            items:
                              type: string
                            type: array
                          maxSurge:
                            description: For Surge. It defaults to 25%.
                            x-kubernetes-preserve-unknown-fields: true
                          maxUnavailable:
                            description: For Surge. It defaults to 25%.
                            x-kubernetes-preserve-unknown-fields: true
                          type:
                            description: >-
                              DeleteFirst removes an old pod before it makes a new one. Surge is a
                              Deployment's rolling update. BlueGreen runs all new pods beside all old ones. OnDelete
                              replaces none.
                            enum:
                            - DeleteFirst
                            - Surge
                            - BlueGreen
                            - OnDelete
                            type: string
                          unless:
                            description: It does not apply if any of these holds.
                            items:
                              type: string
                            type: array
                        required:
                        - type
                        type: object
                      type: array
                    selector:
                      description: >-
                        A label selector for all pods of the set, and for no others. Its matchLabels
                        are added to the template.
                      x-kubernetes-preserve-unknown-fields: true
                    shards:
                      description: Multiplies replicas.
                      x-kubernetes-preserve-unknown-fields: true
                    template:
                      description: The pod template, in layers that are laid on each other in order.
                      items:
                        description: Part of a pod template. It has one of merge and append.
                        properties:
                          append:
                            description: >-
                              The same, but lists are added to. Required node affinity must hold beside what
                              was there.
                            x-kubernetes-preserve-unknown-fields: true
                          if:
                            description: It applies only if all of these hold.
                            items:
                              type: string
                            type: array
                          merge:
                            description: >-
                              Mappings are merged, containers and volumes by name. Other lists replace what
                              was there.
                            x-kubernetes-preserve-unknown-fields: true
                          unless:
                            description: It does not apply if any of these holds.
                            items:
                              type: string
                            type: array
                        type: object
                      type: array
                    unless:
                      description: The set does not exist if any of these holds.
                      items:
                        type: string
                      type: array
                  required:
                  - name
                  - replicas
                  - selector
                  - template
                  type: object
                type: array
              related:
                description: A second object of the same namespace, which paths reach as related.
                nullable: true
                properties:
                  apiVersion:
                    description: Its apiVersion. Other versions of the same group match too.
                    type: string
                  kind:
                    description: Its kind.
                    type: string
                  name:
                    description: Its name.
                    x-kubernetes-preserve-unknown-fields: true
                  plural:
                    description: Its plural, as in the name of its CRD.
                    type: string
                required:
                - apiVersion
                - kind
                - name
                - plural
                type: object
              resource:
                description: The kind to judge.
                properties:
                  apiVersion:
                    description: Its apiVersion. Other versions of the same group match too.
                    type: string
                  kind:
                    description: Its kind.
                    type: string
                  plural:
                    description: Its plural, as in the name of its CRD.
                    type: string
                  shortNames:
                    description: Other names that plimsoll explain takes.
                    items:
                      type: string
                    type: array
                required:
                - apiVersion
                - kind
                - plural
                type: object
              scale:
                description: The field that the scale subresource writes, if the kind has one.
                minLength: 1
                nullable: true
                type: string
              uncertain:
                description: >-
                  Settings with which the pods may differ from podSets. They turn a denial into a
                  warning.
                items:
                  description: A setting whose effect on the pods is not described.
                  properties:
                    because:
                      description: What the warning says.
                      type: string
                    if:
                      description: It applies only if all of these hold.
                      items:
                        type: string
                      type: array
                    unless:
                      description: It does not apply if any of these holds.
                      items:
                        type: string
                      type: array
                  required:
                  - because
                  type: object
                type: array
            required:
            - podSets
            - resource
            type: object
          status:
            description: Whether the policy is in force.
            nullable: true
            properties:
              active:
                description: >-
                  Whether it is judging requests. An InstallerPolicy waits until its config's
                  kind exists.
                type: boolean
              effectiveMode:
                description: Its mode, after the installation's cap.
                type: string
              message:
                description: Why it is not active, or what it cannot check.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              valid:
                description: Whether the policy could be read. An invalid policy is ignored.
                type: boolean
            type: object
        required:
        - spec
        title: OperatorPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Resource
      type: string
      jsonPath: .spec.resource.kind
    - name: Mode
      type: string
      jsonPath: .status.effectiveMode
    - name: Valid
      type: boolean
      jsonPath: .status.valid
    - name: Active
      type: boolean
      jsonPath: .status.active
    - name: Message
      type: string
      jsonPath: .status.message
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: acceptpolicies.plimsoll.dev
spec:
  group: plimsoll.dev
  names:
    kind: AcceptPolicy
    plural: acceptpolicies
    singular: acceptpolicy
    categories:
    - plimsoll
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Accepts warnings for many objects, as the annotation plimsoll.dev/accept does
          for one. It lifts no denial.
        properties:
          spec:
            description: >-
              Accepts warnings for many objects, as the annotation plimsoll.dev/accept does
              for one. It lifts no denial.
            properties:
              codes:
                description: The codes of those warnings, such as fit-no-spare-node.
                items:
                  type: string
                type: array
              match:
                description: The objects whose warnings are accepted.
                properties:
                  excludeNamespaces:
                    description: Never these namespaces.
                    items:
                      type: string
                    type: array
                  namespaceSelector:
                    description: Only namespaces with these labels.
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          description: A condition on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How the label's value is compared.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                              type: string
                            values:
                              description: What it is compared with.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must all be present.
                        type: object
                    type: object
                  namespaces:
                    description: >-
                      Only these namespaces. Naming an exempt namespace, such as kube-system, lifts
                      its exemption.
                    items:
                      type: string
                    type: array
                  objectSelector:
                    description: Only objects with these labels.
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          description: A condition on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How the label's value is compared.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                              type: string
                            values:
                              description: What it is compared with.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must all be present.
                        type: object
                    type: object
                type: object
              reason:
                description: Why they are accepted. Reports show it.
                type: string
              until:
                description: The last day on which they are, as YYYY-MM-DD in UTC.
                nullable: true
                type: string
            type: object
          status:
            description: Whether the policy is in force.
            nullable: true
            properties:
              active:
                description: >-
                  Whether it is judging requests. An InstallerPolicy waits until its config's
                  kind exists.
                type: boolean
              effectiveMode:
                description: Its mode, after the installation's cap.
                type: string
              message:
                description: Why it is not active, or what it cannot check.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              valid:
                description: Whether the policy could be read. An invalid policy is ignored.
                type: boolean
            type: object
        required:
        - spec
        title: AcceptPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Until
      type: string
      jsonPath: .spec.until
    - name: Mode
      type: string
      jsonPath: .status.effectiveMode
    - name: Valid
      type: boolean
      jsonPath: .status.valid
    - name: Active
      type: boolean
      jsonPath: .status.active
    - name: Message
      type: string
      jsonPath: .status.message
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
