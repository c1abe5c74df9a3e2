<testsuites id="" name="" tests="14" failures="4" skipped="2" errors="2" time="20.990345">
<testsuite name="a.spec.js" timestamp="2026-12-25T12:04:26.239Z" hostname="chromium" tests="7" failures="2" skipped="1" time="0.274" errors="1">
<testcase name="cart › pays" classname="a.spec.js" time="0.057">
<failure message="expect(received).toBe(expected) // Object.is equality" type="expect.toBe"></failure>
</testcase>
<testcase name="cart › flaky" classname="a.spec.js" time="0.039">
</testcase>
<testcase name="cart › gpu" classname="a.spec.js">
<properties>
<property name="skip" value="needs a GPU">
</property>
</properties>
<skipped>
</skipped>
</testcase>
<testcase name="cart › known" classname="a.spec.js" time="0.029">
<properties>
<property name="fail" value="">
</property>
</properties>
</testcase>
<testcase name="cart › mended" classname="a.spec.js" time="0.027">
<properties>
<property name="fail" value="">
</property>
</properties>
<failure message="a.spec.js:2:235 mended" type="FAILURE"></failure>
</testcase>
<testcase name="top" classname="a.spec.js" time="0.004">
</testcase>
<testcase name="slow" classname="a.spec.js" time="0.104">
<error message="Test timeout of 50ms exceeded." type="Error"></error>
</testcase>
</testsuite>
<testsuite name="a.spec.js" timestamp="2026-12-25T12:04:26.239Z" hostname="webkit" tests="7" failures="2" skipped="1" time="0.293" errors="1">
<testcase name="cart › pays" classname="a.spec.js" time="0.055">
<failure message="expect(received).toBe(expected) // Object.is equality" type="expect.toBe"></failure>
</testcase>
<testcase name="cart › flaky" classname="a.spec.js" time="0.038">
</testcase>
<testcase name="cart › gpu" classname="a.spec.js">
<properties>
<property name="skip" value="needs a GPU">
</property>
</properties>
<skipped>
</skipped>
</testcase>
<testcase name="cart › known" classname="a.spec.js" time="0.025">
<properties>
<property name="fail" value="">
</property>
</properties>
</testcase>
<testcase name="cart › mended" classname="a.spec.js" time="0.018">
<properties>
<property name="fail" value="">
</property>
</properties>
<failure message="a.spec.js:2:235 mended" type="FAILURE"></failure>
</testcase>
<testcase name="top" classname="a.spec.js" time="0.007">
</testcase>
<testcase name="slow" classname="a.spec.js" time="0.105">
<error message="Test timeout of 50ms exceeded." type="Error"></error>
</testcase>
</testsuite>
</testsuites>