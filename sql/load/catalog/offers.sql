-- Creates cf_offers: the price, stock and availability derived from cf_cells and the stored attributes, with one row per
-- product and attribute. A NULL value clears the attribute. Each line of cf_cells is an offer: a product, or one of its SKUs.

-- The availability that a cell states as text, or NULL if `name` is not a stock attribute.
create or replace temp macro cf_availability(name, value, flag) as [
    case
        when word in ('outofstock', 'soldout', 'unavailable', 'discontinued') then 'out of stock'
        when word in ('instock', 'available', 'limitedavailability', 'unlimited') then 'in stock'
        when word in ('backorder', 'onbackorder', 'availablefororder') then 'backorder'
        when word = 'preorder' then word
        when word <> '' or name in ('in_stock', 'is_in_stock', 'available')
            then case flag when true then 'in stock' when false then 'out of stock' end
    end
    for word in [regexp_replace(lower(value), '.*schema.org/|\PL', '', 'g')]
    if name in ('availability', 'stock_status', 'in_stock', 'is_in_stock', 'available', 'stock', 'inventory')
][1];

create or replace temp macro cf_allows_backorders(name, value) as
case when regexp_matches(name, 'inventory_policy$|^continue_selling|^(allow_)?backorders(_allowed)?$')
    then lower(value) in ('continue', 'notify', '1', '2', 'true', 'yes')
end;

create or replace temp table cf_offers as
with cells as materialized (
    select *, cf_internal.parse_amount(value) as number, cf_internal.parse_boolean(value) as flag from cf_cells where cf_is_offer_attribute(name)
),

offers as materialized (
    select
        movie_id, line, bool_or(has_skus) as is_export,
        max(cf_availability(name, value, flag)) as stated_availability,
        max(case when name = 'stock' then coalesce(number, flag::integer) end) as units,
        bool_or(name = 'stock' and value is not null and number is null) as has_text_stock,
        bool_or(cf_allows_backorders(name, value)) as allows_backorders,
        bool_or(name = 'on_sale' and not flag) is true as is_sale_off,
        map_from_entries(list((name, value))) as cell,
        map_from_entries(list((name, number))) as amount
    from cells
    group by movie_id, line
),

stored as (
    select
        movie_id,
        max(case when name = 'availability' then value end) as old_availability,
        max(case when name = 'stock' then try_cast(value as double) end) as old_units,
        bool_or(cf_allows_backorders(name, value)) as allowed_backorders,
        coalesce(max(case when name = 'regular_price' then value end), max(case when name = 'price' then value end)) as old_price,
        bool_or(name = 'sale_price') as had_sale
    from main.movie_attributes
    semi join offers using (movie_id)
    group by movie_id
),

stated as materialized (
    select
        *,
        -- In a shop's export, zero units means out of stock, and a SKU with no count is untracked, so it is in stock.
        coalesce(stated_availability, case
            when units is not null and (is_export or old_availability in ('in stock', 'out of stock')) then if(units > 0, 'in stock', 'out of stock')
            when units > 0 and old_availability = 'backorder' then 'in stock'
            when is_export and cell['price'] is not null and count(units) over (partition by movie_id) > 0 then 'in stock'
        end) as state,
        coalesce(cell['price'], cell['regular_price'], case when not is_export and map_contains(cell, 'sale_price') then old_price end)
            as regular,
        coalesce(cell['sale_price'], cell['special_price'], case upper(cell['discount_mode'])
            when 'PERCENT' then round(amount['price'] * (1 - amount['discount_value'] / 100), 2)
            when 'AMOUNT' then round(amount['price'] - amount['discount_value'], 2)
        end::varchar) as sale,
        coalesce(cell['date_sale_price_starts'], cell['special_price_from_date'], string_split(cell['sale_price_effective_date'], '/')[1])
            as sale_starts,
        coalesce(cell['date_sale_price_ends'], cell['special_price_to_date'], string_split(cell['sale_price_effective_date'], '/')[2])
            as sale_ends
    from offers
    left join stored using (movie_id)
),

priced as materialized (
    select
        *, cf_internal.parse_amount(regular) as regular_amount, cf_internal.parse_amount(sale) as sale_amount,
        not is_sale_off and current_date between coalesce(try_cast(sale_starts[:10] as date), '-infinity')
            and coalesce(try_cast(sale_ends[:10] as date), 'infinity') as is_sale_period
    from stated
),

resolved as (
    select
        *,
        if(state = 'out of stock' and coalesce(allows_backorders, allowed_backorders), 'backorder', state) as availability,
        (is_sale_period and sale_amount > 0 and sale_amount < coalesce(regular_amount, 'inf')) is true as is_on_sale,
        if(is_on_sale, sale, regular) as price,
        coalesce(if(is_on_sale, sale_amount, regular_amount), 'inf') as price_amount
    from priced
),

products as materialized (
    select
        movie_id,
        bool_or(is_export) as is_export,
        min_by(availability, list_position(['in stock', 'preorder', 'backorder', 'out of stock'], availability)) as availability,
        sum(case when units is not null then greatest(units, 0) end) as units,
        bool_or(has_text_stock) as has_text_stock,
        any_value(old_units) as old_units,
        min_by(price, price_amount) as price,
        min_by(regular, price_amount) as regular,
        bool_or(is_on_sale) is true as is_on_sale,
        bool_or(had_sale) is true as had_sale,
        bool_or(map_contains(cell, 'sale_price')) as has_sale_price,
        count(cell['regular_price']) > 0 as has_regular_price
    from resolved
    group by movie_id
)

select movie_id, 'availability' as name, availability as value from products where availability is not null
union all
select movie_id, 'stock', case
    when availability = 'out of stock' then '0'
    when availability is distinct from 'in stock' or units > 0 then cf_strip_zero_decimals(units::varchar)
end
from products
where availability = 'out of stock' or (availability = 'in stock' and coalesce(units, old_units) = 0)
    or (is_export and units is not null) or (has_text_stock and coalesce(availability, units::varchar) is not null)
union all
select movie_id, 'price', price from products where price is not null and (is_export or is_on_sale or has_sale_price or has_regular_price)
union all
select movie_id, 'regular_price', case when is_on_sale then regular end
from products
where price is not null and (is_on_sale or had_sale) and not has_regular_price
union all
-- A new price that comes without a sale price ends the sale.
select movie_id, 'sale_price', null from products where price is not null and had_sale and not has_sale_price;
