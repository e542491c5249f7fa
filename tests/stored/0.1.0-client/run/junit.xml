<?xml version="1.0" encoding="utf-8"?>
<testsuites name="killpoint" tests="4" failures="2" errors="0" skipped="0" time="10.39">
  <testsuite name="sweep" tests="4" failures="2" errors="0" skipped="0" time="10.39">
    <properties>
      <property name="back end" value="local" />
      <property name="kubernetes" value="1.34.3" />
      <property name="etcd" value="3.4.16" />
      <property name="killpoint" value="0.1.0" />
      <property name="started" value="2026-12-29T20:51:54Z" />
      <property name="command" value="killpoint sweep --subject subject.yaml --jobs 2" />
    </properties>
    <testcase classname="sweep.client submit" name="clean" time="2.40" />
    <testcase classname="sweep.client submit" name="kill-before-1" time="0.45" />
    <testcase classname="sweep.client submit" name="kill-after-3" time="3.50">
      <failure message="ConfigMap settings-… has no owner; ConfigMap job-… has no owner; ConfigMap scratch-… has no owner; ConfigMap settings-… outlives its job; ConfigMap job-… outlives its job; ConfigMap scratch-… outlives its job" type="owner-references">owner-references: ConfigMap settings-8d8dda0f7ad21b3b has no owner. It is created at step 1 with no owner and gets one only at step 5.
owner-references: ConfigMap job-k8sconf has no owner. It is created at step 2 with no owner and gets one only at step 6.
owner-references: ConfigMap scratch-lhf9n has no owner. It is created at step 3 with no owner and gets one only at step 7.
garbage-collection: ConfigMap settings-8d8dda0f7ad21b3b outlives its job. It is created at step 1 with no owner and gets one only at step 5. If client dies in between, nothing will ever delete it. It was still there after 1 s.
garbage-collection: ConfigMap job-k8sconf outlives its job. It is created at step 2 with no owner and gets one only at step 6. If client dies in between, nothing will ever delete it. It was still there after 1 s.
garbage-collection: ConfigMap scratch-lhf9n outlives its job. It is created at step 3 with no owner and gets one only at step 7. If client dies in between, nothing will ever delete it. It was still there after 1 s.
replay: killpoint replay run kill-after-3</failure>
    </testcase>
    <testcase classname="sweep.client submit" name="reject-403-5" time="4.04">
      <failure message="ConfigMap settings-… has no owner; ConfigMap job-… has no owner; ConfigMap scratch-… has no owner; ConfigMap settings-… outlives its job; ConfigMap job-… outlives its job; ConfigMap scratch-… outlives its job; Pod driver is left after a reported failure" type="owner-references">owner-references: ConfigMap settings-9888b7666b25d4ba has no owner. It is created at step 1 with no owner and gets one only at step 5.
owner-references: ConfigMap job-k8sconf has no owner. It is created at step 2 with no owner and gets one only at step 6.
owner-references: ConfigMap scratch-9285d has no owner. It is created at step 3 with no owner and gets one only at step 7.
garbage-collection: ConfigMap settings-9888b7666b25d4ba outlives its job. It is created at step 1 with no owner and gets one only at step 5. When a write is refused, client does not roll it back. It was still there after 1 s.
garbage-collection: ConfigMap job-k8sconf outlives its job. It is created at step 2 with no owner and gets one only at step 6. When a write is refused, client does not roll it back. It was still there after 1 s.
garbage-collection: ConfigMap scratch-9285d outlives its job. It is created at step 3 with no owner and gets one only at step 7. When a write is refused, client does not roll it back. It was still there after 1 s.
honest-outcome: Pod driver is left after a reported failure. client exited with status 1, and left it to run, or wait to.
replay: killpoint replay run reject-403-5</failure>
    </testcase>
  </testsuite>
</testsuites>
