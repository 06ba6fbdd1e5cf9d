def test_an_unknown_address_gets_the_styled_page(pages):
    response = pages().get("/nowhere/")
    assert response.status_code == 404
    assert "There is no page at this address." in response.text


def test_the_frame_says_when_no_scheduler_runs(pages):
    assert "Scheduler stopped" in pages("viewer").get("/frame/").text
