<?xml version="1.0" encoding="utf-8" standalone="no"?>
<!--Results of a made-up suite-->
<test-results name="C:\src\Shop.dll" total="2" errors="0" failures="1" not-run="1" ignored="1">
  <test-suite type="TestFixture" name="Cart" executed="True" result="Failure" success="False">
    <results>
      <test-case name="Shop.Cart.Adds(0.5,&quot;a).b&quot;)" executed="True" result="Success" success="True" time="0,25" />
      <test-case name="Shop.Cart.Taxes" executed="True" result="Failure" success="False" time="0.5">
        <failure>
          <message><![CDATA[wanted 4, got 5]]></message>
          <stack-trace><![CDATA[at Shop.Cart.Taxes() in C:\src\Cart.cs:line 12]]></stack-trace>
        </failure>
      </test-case>
      <test-case name="Shop.Cart.Gpu" executed="False" result="Ignored">
        <reason><message><![CDATA[needs a GPU]]></message></reason>
      </test-case>
    </results>
  </test-suite>
</test-results>
