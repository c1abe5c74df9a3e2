<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testsuite name="encode" time="0.009512" disabled="0" errors="0" tests="4" failures="2" skipped="2" hostname="vm">
		<testcase name="empty" time="0.002590" classname="test" failure="1 == 2">
			<failure type="testCodeFailure" message="1 == 2"></failure>
		</testcase>
		<testcase name="pads # 2" time="0.000216" classname="test"/>
		<testcase name="gpu" time="0.000152" classname="test">
			<skipped type="skipped" message="needs a GPU"/>
		</testcase>
		<testcase name="soon" time="0.000167" classname="test" failure="x">
			<skipped type="todo" message="not yet"/>
			<failure type="testCodeFailure" message="x"></failure>
		</testcase>
	</testsuite>
	<testsuite name="decode" time="0.007543" disabled="0" errors="0" tests="1" failures="0" skipped="0" hostname="vm">
		<testcase name="empty" time="0.007370" classname="test"/>
	</testsuite>
	<testcase name="top" time="0.000217" classname="test"/>
	<!-- tests 6 -->
	<!-- suites 2 -->
	<!-- pass 3 -->
	<!-- fail 1 -->
	<!-- cancelled 0 -->
	<!-- skipped 1 -->
	<!-- todo 1 -->
	<!-- duration_ms 303.551119 -->
</testsuites>
