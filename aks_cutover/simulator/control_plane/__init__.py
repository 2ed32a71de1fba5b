"""A real etcd, kube-apiserver, controller manager and scheduler on loopback, with a stand-in kubelet."""
