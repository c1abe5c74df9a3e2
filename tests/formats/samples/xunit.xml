<?xml version="1.0" encoding="utf-8"?>
<assemblies schema-version="3">
  <assembly name="/src/Shop.dll" test-framework="xUnit.net v3" total="4" passed="1" failed="1" skipped="1" not-run="1" errors="1" time="1.5">
    <errors>
      <error type="test-class-cleanup" name="Shop.Db">
        <failure exception-type="System.IO.IOException"><message>the database is locked</message></failure>
      </error>
    </errors>
    <collection name="Test collection for Shop.Cart" total="4">
      <test name="Shop.Cart.Adds(x: 0.5)" type="Shop.Cart" method="Adds" result="Pass" time="0.25" source-file="/src/Cart.cs" source-line="7" />
      <test name="Shop.Cart.Taxes" type="Shop.Cart" method="Taxes" result="Fail" time="0.5">
        <failure exception-type="Xunit.Sdk.EqualException">
          <message>wanted 4, got 5</message>
          <stack-trace>   at Shop.Cart.Taxes() in /src/Cart.cs:line 12</stack-trace>
        </failure>
      </test>
      <test name="Shop.Cart.Gpu" type="Shop.Cart" method="Gpu" result="Skip" time="0"><reason>needs a GPU</reason></test>
      <test name="Shop.Cart.ByHand" type="Shop.Cart" method="ByHand" result="NotRun" time="0" />
    </collection>
  </assembly>
</assemblies>
