<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="9" failures="6" errors="0" time="54.851138">
	<testsuite tests="0" failures="0" time="0.000000" name="" timestamp="2026-12-25T12:03:14Z">
		<properties>
			<property name="go.version" value="go1.26.3 linux/amd64"></property>
		</properties>
	</testsuite>
	<testsuite tests="0" failures="0" time="0.001000" name="example.test/shop/broken" timestamp="2026-12-25T12:03:14Z">
		<properties>
			<property name="go.version" value="go1.26.3 linux/amd64"></property>
		</properties>
		<testcase classname="" name="TestMain" time="0.000000">
			<failure message="Failed" type="">FAIL&#x9;example.test/shop/broken [build failed]&#xA;</failure>
		</testcase>
	</testsuite>
	<testsuite tests="6" failures="3" time="0.015000" name="example.test/shop/cart" timestamp="2026-12-25T12:03:14Z">
		<properties>
			<property name="go.version" value="go1.26.3 linux/amd64"></property>
		</properties>
		<testcase classname="example.test/shop/cart" name="TestTax/new_york" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTax/new_york&#xA;    cart_test.go:6: wanted 4, got 5&#xA;--- FAIL: TestTax/new_york (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.test/shop/cart" name="TestTax" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTax&#xA;--- FAIL: TestTax (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.test/shop/cart" name="TestFlaky" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestFlaky&#xA;    cart_test.go:9: first try&#xA;--- FAIL: TestFlaky (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.test/shop/cart" name="TestGPU" time="0.000000">
			<skipped message="=== RUN   TestGPU&#xA;    cart_test.go:8: needs a GPU&#xA;--- SKIP: TestGPU (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="example.test/shop/cart" name="TestAdd" time="0.000000"></testcase>
		<testcase classname="example.test/shop/cart" name="TestTax/uk" time="0.000000"></testcase>
	</testsuite>
	<testsuite tests="2" failures="1" time="0.011000" name="example.test/shop/crash" timestamp="2026-12-25T12:03:14Z">
		<properties>
			<property name="go.version" value="go1.26.3 linux/amd64"></property>
		</properties>
		<testcase classname="example.test/shop/crash" name="TestDies" time="-0.000000">
			<failure message="Failed" type="">=== RUN   TestDies&#xA;</failure>
		</testcase>
		<testcase classname="example.test/shop/crash" name="TestFine" time="0.000000"></testcase>
	</testsuite>
	<testsuite tests="1" failures="0" time="0.007000" name="example.test/shop/mainfail" timestamp="2026-12-25T12:03:14Z">
		<properties>
			<property name="go.version" value="go1.26.3 linux/amd64"></property>
		</properties>
		<testcase classname="" name="TestMain" time="0.000000">
			<failure message="Failed" type="">PASS&#xA;leaked a goroutine&#xA;FAIL&#x9;example.test/shop/mainfail&#x9;0.007s&#xA;</failure>
		</testcase>
		<testcase classname="example.test/shop/mainfail" name="TestFine" time="0.000000"></testcase>
	</testsuite>
	<testsuite tests="0" failures="0" time="0.000000" name="example.test/shop/none" timestamp="2026-12-25T12:03:14Z">
		<properties>
			<property name="go.version" value="go1.26.3 linux/amd64"></property>
		</properties>
	</testsuite>
</testsuites>