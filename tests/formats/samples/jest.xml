<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="5" failures="2" errors="0" time="1.333">
  <testsuite name="Toolbar" errors="0" failures="2" skipped="1" timestamp="2026-12-25T12:04:17" time="0.632" tests="4">
    <testcase classname="Toolbar is disabled" name="Toolbar is disabled" time="0.006">
      <failure></failure>
    </testcase>
    <testcase classname="Toolbar twice" name="Toolbar twice" time="0.002">
      <failure></failure>
    </testcase>
    <testcase classname="Toolbar twice" name="Toolbar twice" time="0.005">
    </testcase>
    <testcase classname="Toolbar later" name="Toolbar later" time="0">
      <skipped/>
    </testcase>
    <testcase classname="Toolbar todo" name="Toolbar todo" time="0">
    </testcase>
  </testsuite>
  <testsuite name="Toolbar" errors="0" failures="0" skipped="0" timestamp="2026-12-25T12:04:18" time="0.123" tests="1">
    <testcase classname="Toolbar is disabled" name="Toolbar is disabled" time="0.004">
    </testcase>
  </testsuite>
</testsuites>