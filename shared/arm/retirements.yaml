# What Azure retires, and when. `advise` applies every rule, and the checks read when a node image is withdrawn.
# docs/advise.md describes the fields. What a group says holds for each of its `rules`.
# Where a source gives only a month, the date is its last day.

# Kubernetes versions

- consequence: Support and security patches end. Some releases later, AKS upgrades the cluster unasked.
  ways:
    - &upgrade
      remedy: Upgrade to a supported version, or turn on long-term support while the version still has it.
      runbook: cluster-upgrade
      upgrades_to: 0
  source: &calendar https://learn.microsoft.com/azure/aks/supported-kubernetes-versions
  read: &docs 2026-08-21
  rules:
    - id: kubernetes-1.27
      title: Kubernetes 1.27 or older
      when: {release: '1\.(1?\d|2[0-7])'}
      date: 2024-07-31
      consequence: Support and security patches had ended by then. AKS may upgrade the cluster unasked.
      source: &changelog https://github.com/Azure/AKS/blob/master/CHANGELOG.md
      read: &changes 2026-08-07
    - {id: kubernetes-1.28, title: Kubernetes 1.28, when: {release: '1.28'}, date: 2025-01-31, source: *changelog, read: *changes}
    - {id: kubernetes-1.29, title: Kubernetes 1.29, when: {release: '1.29'}, date: 2025-03-31}
    - {id: kubernetes-1.30, title: Kubernetes 1.30, when: {release: '1.30'}, date: 2025-08-22}
    - {id: kubernetes-1.31, title: Kubernetes 1.31, when: {release: '1.31'}, date: 2025-11-01}
    - {id: kubernetes-1.32, title: Kubernetes 1.32, when: {release: '1.32'}, date: 2026-03-31}
    - {id: kubernetes-1.33, title: Kubernetes 1.33, when: {release: '1.33'}, date: 2026-07-31}
    - {id: kubernetes-1.34, title: Kubernetes 1.34, when: {release: '1.34'}, date: 2026-11-30}
    - {id: kubernetes-1.35, title: Kubernetes 1.35, when: {release: '1.35'}, date: 2027-03-31}
    - {id: kubernetes-1.36, title: Kubernetes 1.36, when: {release: '1.36'}, date: 2027-06-30}
    - {id: kubernetes-1.37, title: Kubernetes 1.37, when: {release: '1.37'}, date: 2027-10-31}

- consequence: Long-term support and security patches end.
  ways: [{<<: *upgrade, remedy: Upgrade to a version that has long-term support.}]
  source: *calendar
  read: *docs
  rules:
    - id: kubernetes-1.27-lts
      title: Kubernetes 1.27 LTS or older
      when: {release: '1\.(1?\d|2[0-7]) LTS'}
      date: 2025-07-31
      source: *changelog
      read: *changes
    - {id: kubernetes-1.28-lts, title: Kubernetes 1.28 LTS, when: {release: 1.28 LTS}, date: 2026-02-28, source: *changelog, read: *changes}
    - {id: kubernetes-1.29-lts, title: Kubernetes 1.29 LTS, when: {release: 1.29 LTS}, date: 2026-04-30}
    - {id: kubernetes-1.30-lts, title: Kubernetes 1.30 LTS, when: {release: 1.30 LTS}, date: 2026-07-31}
    - {id: kubernetes-1.31-lts, title: Kubernetes 1.31 LTS, when: {release: 1.31 LTS}, date: 2026-11-30}
    - {id: kubernetes-1.32-lts, title: Kubernetes 1.32 LTS, when: {release: 1.32 LTS}, date: 2027-03-31}
    - {id: kubernetes-1.33-lts, title: Kubernetes 1.33 LTS, when: {release: 1.33 LTS}, date: 2027-07-31}
    - {id: kubernetes-1.34-lts, title: Kubernetes 1.34 LTS, when: {release: 1.34 LTS}, date: 2027-11-30}
    - {id: kubernetes-1.35-lts, title: Kubernetes 1.35 LTS, when: {release: 1.35 LTS}, date: 2028-03-31}
    - {id: kubernetes-1.36-lts, title: Kubernetes 1.36 LTS, when: {release: 1.36 LTS}, date: 2028-06-30}
    - {id: kubernetes-1.37-lts, title: Kubernetes 1.37 LTS, when: {release: 1.37 LTS}, date: 2028-10-31}

# Operating systems, by their names in node_images.py

- id: ubuntu-18.04
  title: Ubuntu 18.04
  when: {system: Ubuntu 18.04}
  date: 2025-06-17
  withdraws_images: true
  consequence: &both Security patches end and the node images are deleted, so the pool can no longer scale.
  ways: [{<<: *upgrade, remedy: "Upgrade Kubernetes, which brings a later Ubuntu."}]
  source: *changelog
  read: *changes

- id: ubuntu-20.04
  title: Ubuntu 20.04
  when: {system: Ubuntu 20.04}
  date: 2027-03-17
  withdraws_images: true
  consequence: *both
  ways: [{<<: *upgrade, remedy: "Upgrade to Kubernetes 1.35 or later, which brings a later Ubuntu.", upgrades_to: 35}]
  source: &systems https://learn.microsoft.com/azure/aks/upgrade-os-version
  read: *docs

- when: {system: Ubuntu 22.04}
  ways:
    - when: {pool.enableFIPS: 'true'}
      remedy: Ubuntu 24.04 has no FIPS image. Move the pool to Azure Linux 3.0, unless one has come out since.
      runbook: blue-green
      set: {pool: $pool, os_sku: AzureLinux3}
    - when: {minor: '3[2-8]'}
      remedy: Move the pool to Ubuntu 24.04. With the osSKU Ubuntu, an upgrade to Kubernetes 1.35 does that too.
      runbook: blue-green
      set: {pool: $pool, os_sku: Ubuntu2404}
    - when: {pool.osSKU: Ubuntu2204}
      remedy: Upgrade to Kubernetes 1.35 or later, and give the pool the osSKU Ubuntu.
      runbook: cluster-upgrade
      upgrades_to: 35
      set: {pools: '{"$pool": {"os_sku": "Ubuntu"}}'}
    - {<<: *upgrade, remedy: "Upgrade to Kubernetes 1.35 or later, which brings Ubuntu 24.04.", upgrades_to: 35}
  source: *systems
  read: *docs
  rules:
    - id: ubuntu-22.04
      title: Ubuntu 22.04
      date: 2027-06-30
      consequence: &unpatched Support and security patches end.
    - id: ubuntu-22.04-images
      title: Ubuntu 22.04 images
      date: 2028-04-30
      <<: &withdrawn
        withdraws_images: true
        consequence: The node images are deleted, so the pool can no longer scale or repair a node.

- when: {system: Azure Linux 2.0}
  ways:
    - when: {minor: '2[89]|3[0-6]'}
      remedy: Move the pool to Azure Linux 3.0. An upgrade to Kubernetes 1.32 does that too.
      runbook: blue-green
      set: {pool: $pool, os_sku: AzureLinux3}
    - {<<: *upgrade, remedy: "Upgrade to Kubernetes 1.32 or later, which brings Azure Linux 3.0.", upgrades_to: 32}
  source: https://learn.microsoft.com/azure/aks/auto-upgrade-node-os-image
  read: *docs
  rules:
    - {id: azure-linux-2, title: Azure Linux 2.0, date: 2025-11-30, consequence: *unpatched}
    - {id: azure-linux-2-images, title: Azure Linux 2.0 images, date: 2026-03-31, <<: *withdrawn}

- when: {system: Azure Linux with OS Guard}
  ways:
    - remedy: Move the pool to Azure Container Linux, which needs Kubernetes 1.34 or later.
      runbook: blue-green
      set: {pool: $pool, os_sku: AzureContainerLinux}
  source: https://github.com/Azure/AKS/issues/5950
  read: 2026-09-08
  rules:
    - {id: os-guard, title: Azure Linux with OS Guard, date: 2026-12-10, consequence: *unpatched}
    - {id: os-guard-images, title: OS Guard images, date: 2027-03-10, <<: *withdrawn}

- when: {system: Flatcar}
  ways: [{remedy: Move the pool to another Linux., runbook: blue-green, set: {pool: $pool, os_sku: AzureLinux}}]
  source: https://learn.microsoft.com/azure/aks/flatcar-container-linux-for-aks
  read: *docs
  rules:
    - {id: flatcar, title: Flatcar, date: 2026-06-08, consequence: *unpatched}
    - {id: flatcar-images, title: Flatcar images, date: 2026-09-08, <<: *withdrawn}

- when: {system: Windows Server 2019}
  ways:
    - remedy: Replace the pool with one of Windows Server 2022 or 2025, and rebuild its containers' images for that.
      runbook: blue-green
      set: {pool: $pool, os_sku: Windows2022}
  source: https://learn.microsoft.com/azure/aks/windows-annual-channel
  read: *docs
  rules:
    - id: windows-2019
      title: Windows Server 2019
      date: 2026-03-01
      consequence: Support and security patches end. Until the pool is replaced, it cannot go to Kubernetes 1.33.
    - {id: windows-2019-images, title: Windows Server 2019 images, date: 2027-04-01, <<: *withdrawn}

- when: {system: Windows Server Annual Channel}
  ways:
    - remedy: Replace the pool with one of Windows Server 2022 or 2025.
      runbook: blue-green
      set: {pool: $pool, os_sku: Windows2022}
  source: https://learn.microsoft.com/azure/aks/windows-annual-channel
  read: *docs
  rules:
    - {id: windows-annual, title: Windows Annual Channel, date: 2026-05-15, consequence: *unpatched}
    - {id: windows-annual-images, title: Windows Annual Channel images, date: 2027-05-15, <<: *withdrawn}

- when: {system: Windows Server 2022}
  ways:
    - when: {pool.enableFIPS: 'true'}
      remedy: Replace the pool with one of Windows Server 2025, which needs Kubernetes 1.32 or later.
      runbook: blue-green
      set: {pool: $pool, os_sku: Windows2025}
    - remedy: Add a pool of Windows Server 2025, which needs FIPS and Kubernetes 1.32 or later, and move the pods to it.
  source: https://learn.microsoft.com/azure/aks/node-images
  read: *docs
  rules:
    - id: windows-2022
      title: Windows Server 2022
      date: 2028-06-30
      consequence: Support and security patches end. Kubernetes 1.37 does not have it, so an upgrade may be due sooner.
    - {id: windows-2022-images, title: Windows Server 2022 images, date: 2029-06-30, <<: *withdrawn}

# VM sizes, less their `Standard_`

- consequence: Azure deallocates the machines, and the pool stops working.
  ways:
    - remedy: Replace the pool with one of a current size. Choose that size, and put it in the place of NEW_SIZE.
      runbook: blue-green
      set: {pool: $pool, vm_size: NEW_SIZE}
  source: https://learn.microsoft.com/azure/virtual-machines/sizes/lifecycle/retirements-and-capacity-restrictions
  read: 2026-09-01
  rules:
    - {id: size-ncv3, title: NCv3 sizes, when: {size: 'NC\d+r?s_v3'}, date: 2025-09-30}
    - {id: size-dcsv2, title: DCsv2 sizes, when: {size: 'DC\d+s?_v2'}, date: 2026-06-30}
    - {id: size-cc-v5, title: DC and EC cc_v5 sizes, when: {size: '[DE]C\d+ad?s_cc_v5'}, date: 2026-09-01}
    - {id: size-nvv3-nvv4, title: NVv3 and NVv4 sizes, when: {size: 'NV\d+(s_v3|ah?s_v4)'}, date: 2026-09-30}
    - {id: size-m192, title: Isolated M192 v2 sizes, when: {size: 'M192id?m?s_v2'}, date: 2027-03-31}
    - {id: size-np-hc-hbv2, title: "NP, HC and HBv2 sizes", when: {size: 'NP\d+s|HC44(-\d+)?rs|HB120(-\d+)?rs_v2'}, date: 2027-05-31}
    - id: size-dv2
      title: D, Ds, Dv2, Dsv2 and Ls sizes
      when: {size: 'DS?\d+(-\d+)?i?(_v2)?(_Promo)?|L\d+s'}
      date: 2028-05-01
    - id: size-av2-b-f-g
      title: Av2, B, F, Fs, Fsv2, G, Gs and Lsv2 sizes
      when: {size: 'A\d+m?_v2|B\d+[lm]?s|F\d+(s|s_v2)?|GS?\d(-\d+)?|L\d+s_v2'}
      date: 2028-11-15
    - {id: size-dcsv3, title: DCsv3 and DCdsv3 sizes, when: {size: 'DC\d+d?s_v3'}, date: 2029-10-31}
    - id: size-dv3-ev3
      title: Dv3, Dsv3, Ev3 and Esv3 sizes
      when: {size: '[DE]\d+(-\d+)?i?s?_v3'}
      unless: {location: '(usgov|usdod|china).*'}
      date: 2029-11-15

# Networking

- id: kubenet
  title: Kubenet
  when: {cluster.networkProfile.networkPlugin: kubenet}
  date: 2028-03-31
  consequence: AKS no longer supports the cluster's networking.
  ways:
    - when: {policy: calico|azure}
      unless: {cluster.agentPoolProfiles.osType: Windows}
      remedy: Move to Azure CNI Overlay, and on to Cilium so that network policies are enforced again. There is no way back.
      runbook: cni-overlay
      set: {cilium: 'true'}
    - {remedy: Move to Azure CNI Overlay. There is no way back., runbook: cni-overlay}
  source: https://learn.microsoft.com/azure/aks/concepts-network-legacy-cni
  read: *docs

- source: https://learn.microsoft.com/azure/aks/use-network-policies
  read: *docs
  consequence: AKS no longer supports or patches what enforces the network policies on these nodes.
  rules:
    - id: network-policy-manager-windows
      title: Network Policy Manager on Windows
      when: {policy: azure, pool.osType: Windows}
      date: 2026-09-30
      ways: [{remedy: "Change to Calico, or to network security groups. Cilium does not run on Windows."}]
    - id: network-policy-manager
      title: Network Policy Manager on Linux
      when: {cluster.networkProfile.networkPolicy: azure}
      date: 2028-09-30
      ways:
        - when: {cluster.agentPoolProfiles.osType: Windows}
          remedy: Change to Calico. Cilium allows no Windows pool.
        - {remedy: Move to Cilium., runbook: cni-overlay, set: {cilium: 'true'}}

- id: basic-load-balancer
  title: Basic load balancer
  when: {cluster.networkProfile.loadBalancerSku: basic}
  date: 2025-09-30
  consequence: &unsupported The cluster is out of support.
  ways: [{remedy: Upgrade to the Standard load balancer.}]
  source: https://learn.microsoft.com/azure/aks/upgrade-basic-load-balancer-on-aks
  read: *docs

# Pools

- when: {pool.type: AvailabilitySet}
  ways: [{remedy: Move to a Virtual Machines pool with `az aks update --migrate-vmas-to-vms`.}]
  rules:
    - id: availability-sets
      title: Availability sets
      date: 2025-09-30
      consequence: *unsupported
      source: https://learn.microsoft.com/azure/aks/availability-sets-on-aks
      read: *docs
    - id: availability-sets-moved
      title: Forced move off availability sets
      date: 2026-09-30
      consequence: From then on, AKS moves the pool at a time of its own choosing.
      source: https://github.com/Azure/AKS/pull/5948
      read: 2026-09-08

- id: wasi
  title: WASI pools
  when: {pool.workloadRuntime: WasmWasi}
  date: 2025-05-05
  consequence: The pool is out of support.
  ways: [{remedy: Run the WebAssembly workloads with SpinKube on an ordinary pool.}]
  source: *changelog
  read: *changes

- id: custom-ca-flag
  title: enableCustomCATrust
  when: {pool.enableCustomCATrust: 'true'}
  date: 2026-09-14
  consequence: The flag no longer works, and scaling or a change of certificates may fail.
  ways: [{remedy: "Give the certificates with --custom-ca-trust-certificates, and clear the flag with --disable-custom-ca-trust."}]
  source: https://learn.microsoft.com/azure/aks/custom-certificate-authority
  read: *docs

- id: kubelet-certificate-opt-out
  title: Opting out of kubelet certificate rotation
  when: {pool.tags.aks-disable-kubelet-serving-certificate-rotation: 'true'}
  date: 2027-04-01
  consequence: AKS ignores the tag, and turns rotation on at the next reimage.
  ways: [{remedy: "Point workloads at the rotated certificate's path, and remove the pool's tag."}]
  source: https://learn.microsoft.com/azure/aks/certificate-rotation
  read: *docs

# Add-ons

- id: legacy-entra
  title: Legacy Entra integration
  when: {cluster.aadProfile: '.+'}
  unless: {cluster.aadProfile.managed: 'true'}
  date: 2023-12-01
  consequence: From then on, AKS moves the cluster to the managed integration unasked.
  ways: [{remedy: Move to the managed integration with `az aks update --enable-aad`.}]
  source: *changelog
  read: *changes

- id: http-application-routing
  title: HTTP application routing
  when: {cluster.addonProfiles.httpApplicationRouting.enabled: 'true'}
  date: 2025-03-03
  consequence: &addon The add-on gets no more support or patches.
  ways: [{remedy: Move the Ingresses to the application routing add-on.}]
  source: *changelog
  read: *changes

- id: pod-identity
  title: Pod-managed identity
  when: {cluster.podIdentityProfile.enabled: 'true'}
  date: 2025-09-30
  consequence: *addon
  ways: [{remedy: Move the pods to Workload ID.}]
  source: https://learn.microsoft.com/azure/aks/use-azure-ad-pod-identity
  read: *docs

- id: insights-legacy-sign-in
  title: Container Insights' legacy sign-in
  when: {cluster.addonProfiles.omsagent.enabled: 'true'}
  unless: {cluster.addonProfiles.omsagent.config.useAADAuth: 'true'}
  date: 2026-09-30
  consequence: The way in which the agent signs in to send its logs is retired.
  ways: [{remedy: Turn on managed identity authentication for Container Insights.}]
  source: https://learn.microsoft.com/azure/aks/managed-identity-overview
  read: *docs

- id: app-routing-nginx
  title: Application routing with NGINX
  when: {cluster.ingressProfile.webAppRouting.enabled: 'true'}
  unless: {cluster.ingressProfile.webAppRouting.nginx.defaultIngressControllerType: None}
  date: 2026-11-30
  consequence: Its NGINX gets no more security patches.
  ways: [{remedy: Move the Ingresses to the add-on's Gateway API.}]
  source: https://learn.microsoft.com/azure/aks/app-routing-gateway-api
  read: *docs

- id: open-service-mesh
  title: Open Service Mesh
  when: {cluster.addonProfiles.openServiceMesh.enabled: 'true'}
  date: 2027-09-30
  consequence: *addon
  ways: [{remedy: Move to the Istio add-on.}]
  source: https://learn.microsoft.com/azure/aks/open-service-mesh-about
  read: *docs

- consequence: The revision gets no more support or patches.
  ways: [{remedy: Make a canary upgrade to a later revision with `az aks mesh upgrade`.}]
  source: https://learn.microsoft.com/azure/aks/istio-support-policy
  read: *docs
  rules:
    - {id: istio-1.17, title: Istio asm-1-17, when: {istio: asm-1-17}, date: 2024-01-31}
    - {id: istio-1.18, title: Istio asm-1-18, when: {istio: asm-1-18}, date: 2024-02-29}
    - {id: istio-1.19, title: Istio asm-1-19, when: {istio: asm-1-19}, date: 2024-06-30}
    - {id: istio-1.20, title: Istio asm-1-20, when: {istio: asm-1-20}, date: 2024-09-30}
    - {id: istio-1.21, title: Istio asm-1-21, when: {istio: asm-1-21}, date: 2024-10-31}
    - {id: istio-1.22, title: Istio asm-1-22, when: {istio: asm-1-22}, date: 2025-03-31}
    - {id: istio-1.23, title: Istio asm-1-23, when: {istio: asm-1-23}, date: 2025-06-30}
    - {id: istio-1.24, title: Istio asm-1-24, when: {istio: asm-1-24}, date: 2025-09-30}
    - {id: istio-1.25, title: Istio asm-1-25, when: {istio: asm-1-25}, date: 2026-01-31}
    - {id: istio-1.26, title: Istio asm-1-26, when: {istio: asm-1-26}, date: 2026-04-30}
    - {id: istio-1.27, title: Istio asm-1-27, when: {istio: asm-1-27}, date: 2026-05-31}
    - {id: istio-1.28, title: Istio asm-1-28, when: {istio: asm-1-28}, date: 2026-08-31, consequence: &expected Support and patches are expected to end about then.}
    - {id: istio-1.29, title: Istio asm-1-29, when: {istio: asm-1-29}, date: 2026-09-30, consequence: *expected}
    - {id: istio-1.30, title: Istio asm-1-30, when: {istio: asm-1-30}, date: 2026-12-31, consequence: *expected}

# Without a date, it is due at once.

- id: restart-unproven
  title: Unproven restart after VNet integration
  when: {cluster.apiServerAccessProfile.enableVnetIntegration: 'true'}
  consequence: >-
    If the cluster was converted and never restarted, its next start may find no capacity. Azure does not show whether it was.
  ways:
    - remedy: If it was created with VNet integration, or has been restarted since, do nothing. Otherwise restart it in a window.
      runbook: vnet-integration
      set: {restart_owed: 'true'}
  source: https://learn.microsoft.com/azure/aks/api-server-vnet-integration
  read: *docs
