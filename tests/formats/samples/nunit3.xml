<?xml version="1.0" encoding="utf-8" standalone="no"?>
<test-run id="0" testcasecount="5" result="Failed" total="5" passed="2" failed="2" skipped="1" duration="1.5">
  <test-suite type="Assembly" name="Shop.dll" fullname="/src/Shop.dll" result="Failed" site="Child">
    <test-suite type="TestFixture" name="Cart(1.5)" fullname="Shop.Cart(1.5)" result="Failed" site="Child">
      <test-case name="Adds(0.5)" fullname="Shop.Cart(1.5).Adds(0.5)" classname="Shop.Cart" result="Passed" duration="0.25" />
      <test-case name="Taxes" fullname="Shop.Cart(1.5).Taxes" classname="Shop.Cart" result="Failed" duration="0.5">
        <failure>
          <message><![CDATA[wanted 4, got 5]]></message>
          <stack-trace><![CDATA[   at Shop.Tax.Of(Int32 net) in /src/Tax.cs:line 3
   at Shop.Cart.Taxes() in /src/Cart.cs:line 12]]></stack-trace>
        </failure>
      </test-case>
      <test-case name="Gpu" fullname="Shop.Cart(1.5).Gpu" classname="Shop.Cart" result="Skipped" label="Ignored">
        <reason><message><![CDATA[needs a GPU]]></message></reason>
      </test-case>
      <test-case name="Hidden" fullname="Shop.Cart(1.5).Hidden" classname="Shop.Cart" result="Failed" label="Invalid">
        <failure><message><![CDATA[Method is not public]]></message></failure>
      </test-case>
    </test-suite>
    <test-suite type="TestFixture" name="Db" fullname="Shop.Db" result="Failed" label="Error" site="TearDown">
      <failure><message><![CDATA[TearDown : the database is locked]]></message></failure>
      <test-case name="Opens" fullname="Shop.Db.Opens" classname="Shop.Db" result="Passed" duration="0.1" />
    </test-suite>
  </test-suite>
</test-run>
