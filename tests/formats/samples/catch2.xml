<?xml version="1.0" encoding="UTF-8"?>
<Catch2TestRun name="bench" rng-seed="2074020329" xml-format-version="3" catch2-version="3.16.0">
  <TestCase name="Fibonacci" filename="b.cpp" line="5">
    <BenchmarkResults name="fib 10" samples="5" resamples="100000" iterations="60" clockResolution="32.3765" estimatedDuration="164400">
      <!-- All values in nano seconds -->
      <mean value="526.477" lowerBound="526.21" upperBound="526.777" ci="0.95"/>
      <standardDeviation value="0.322249" lowerBound="0.239583" upperBound="0.408248" ci="0.95"/>
      <outliers variance="0.16" lowMild="0" lowSevere="0" highMild="0" highSevere="0"/>
    </BenchmarkResults>
    <BenchmarkResults name="a very long name that has to wrap over several lines of the table because it is long" samples="5" resamples="100000" iterations="24" clockResolution="32.3765" estimatedDuration="164160">
      <!-- All values in nano seconds -->
      <mean value="1382.73" lowerBound="1328.54" upperBound="1544.53" ci="0.95"/>
      <standardDeviation value="107.993" lowerBound="0" upperBound="132.518" ci="0.95"/>
      <outliers variance="0.179508" lowMild="0" lowSevere="1" highMild="0" highSevere="1"/>
    </BenchmarkResults>
    <Section name="deep" filename="b.cpp" line="7">
      <Section name="deeper" filename="b.cpp" line="7">
        <BenchmarkResults name="fib 10" samples="5" resamples="100000" iterations="9" clockResolution="32.3765" estimatedDuration="163350">
          <!-- All values in nano seconds -->
          <mean value="3835.76" lowerBound="3564.38" upperBound="4637.71" ci="0.95"/>
          <standardDeviation value="536.619" lowerBound="0.527749" upperBound="664.247" ci="0.95"/>
          <outliers variance="0.374453" lowMild="0" lowSevere="1" highMild="0" highSevere="1"/>
        </BenchmarkResults>
        <OverallResults successes="0" failures="0" expectedFailures="0" skipped="false"/>
      </Section>
      <OverallResults successes="0" failures="0" expectedFailures="0" skipped="false"/>
    </Section>
    <OverallResult success="true" skips="0"/>
  </TestCase>
  <TestCase name="Throws" filename="b.cpp" line="8">
    <BenchmarkResults name="boom">
      <failed message="no memory"/>
    </BenchmarkResults>
    <Exception filename="b.cpp" line="8">
      no memory
    </Exception>
    <OverallResult success="false" skips="0"/>
  </TestCase>
  <TestCase name="Checks with a very long name that goes on and on until it must wrap over the eighty columns" filename="b.cpp" line="9">
    <BenchmarkResults name="fib 10" samples="5" resamples="100000" iterations="1401" clockResolution="32.3765" estimatedDuration="161115">
      <!-- All values in nano seconds -->
      <mean value="23.9857" lowerBound="22.5669" upperBound="28.1336" ci="0.95"/>
      <standardDeviation value="2.76803" lowerBound="0.0683805" upperBound="3.46146" ci="0.95"/>
      <outliers variance="0.362456" lowMild="0" lowSevere="0" highMild="0" highSevere="1"/>
    </BenchmarkResults>
    <Expression success="false" type="CHECK" filename="b.cpp" line="9">
      <Original>
        fib(3)==4
      </Original>
      <Expanded>
        3 == 4
      </Expanded>
    </Expression>
    <BenchmarkResults name="after" samples="5" resamples="100000" iterations="1421" clockResolution="32.3765" estimatedDuration="156310">
      <!-- All values in nano seconds -->
      <mean value="23.5523" lowerBound="22.3215" upperBound="27.083" ci="0.95"/>
      <standardDeviation value="2.35149" lowerBound="0.0794092" upperBound="2.93594" ci="0.95"/>
      <outliers variance="0.18746" lowMild="0" lowSevere="0" highMild="0" highSevere="1"/>
    </BenchmarkResults>
    <OverallResult success="false" skips="0"/>
  </TestCase>
  <TestCase name="Skips" filename="b.cpp" line="10">
    <Skip filename="b.cpp" line="10">
      needs a GPU
    </Skip>
    <OverallResult success="true" skips="1"/>
  </TestCase>
  <TestCase name="May" tags="[!mayfail]" filename="b.cpp" line="11">
    <Expression success="false" type="CHECK" filename="b.cpp" line="11">
      <Original>
        1==2
      </Original>
      <Expanded>
        1 == 2
      </Expanded>
    </Expression>
    <OverallResult success="true" skips="0"/>
  </TestCase>
  <OverallResults successes="1" failures="2" expectedFailures="1" skips="1"/>
  <OverallResultsCases successes="1" failures="2" expectedFailures="1" skips="1"/>
</Catch2TestRun>
